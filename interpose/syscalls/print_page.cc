#include <cstdio>

#include "interpose/syscalls/page.h"

int main() { return std::fputs(interpose::syscalls::make_page().c_str(), stdout) < 0 ? 1 : 0; }

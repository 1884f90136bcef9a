// docs/syscalls.md, made from the table.
#pragma once

#include <string>

namespace interpose::syscalls {

std::string make_page();

}  // namespace interpose::syscalls

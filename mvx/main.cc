#include "mvx/cli/command_line.h"
#include "mvx/version.h"

int main(int argc, char** argv) {
  return mvx::run_command_line(std::span(argv, argc), mvx::kVersion);
}

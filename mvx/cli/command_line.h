#pragma once

#include <span>

namespace mvx {

// Carries out the command that `words` give, and returns mvx's exit status.
int run_command_line(std::span<char*> words, const char* version);

}  // namespace mvx

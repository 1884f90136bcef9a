// Finding a place in a program that has no symbols, by a string constant that it uses there.
#pragma once

#include <string>
#include <vector>

#include "mvx/elf/elf_file.h"

namespace mvx {

// The addresses of the direct calls that come next after the code has taken the address of a string
// with one of these starts.
std::vector<std::uint64_t> find_calls_with_string(const ElfFile& file,
                                                  const std::vector<std::string>& starts);

}  // namespace mvx

// Prints the kernel's structures of a fixed size.
#pragma once

#include <cstdint>
#include <string_view>

#include "interpose/syscalls/layouts.h"
#include "mvx/trace/names.h"

namespace mvx::trace {

// These return false, and print nothing, for a structure that they do not know.
bool print_structure(Text& out, Meaning meaning, std::string_view bytes);
bool print_structure(Text& out, interpose::syscalls::Layout layout, std::string_view bytes);

void print_file_mode(Text& out, std::uint32_t mode);

}  // namespace mvx::trace

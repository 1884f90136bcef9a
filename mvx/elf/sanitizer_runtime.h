// Recognising a program or library that is built with a sanitizer.
#pragma once

#include <string_view>

#include "mvx/elf/elf_file.h"

namespace mvx {

// Whether a library of this name or path is a sanitizer's runtime.
bool is_sanitizer_runtime(std::string_view library);

// Whether the file needs such a runtime, or has one linked in.
bool uses_sanitizer(const ElfFile& file);

// These two sanitizers allow a program only a few ranges of addresses.
enum class StrictSanitizer { kNone, kMemory, kThread };
StrictSanitizer strict_sanitizer_of(const ElfFile& file);

}  // namespace mvx

// Finding the functions to detour in a program or library, and decoding their first instructions
// so that the monitor need not.
#pragma once

#include <optional>
#include <span>

#include "mvx/elf_file.h"
#include "variants/protocol/arena.h"

namespace mvx {

// Empty entries are left over. A file that is not ELF has no detours.
decltype(protocol::KnownFile::detours) find_detours(const ElfFile& file);

// The instructions of `function` that can make way for a jump, after that many direct calls: none
// is a branch, and the function never jumps among them. The offset is within the function.
std::optional<protocol::Detour> plan_detour(std::span<const std::uint8_t> function,
                                            int calls_before);

}  // namespace mvx

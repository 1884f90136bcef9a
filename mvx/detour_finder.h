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

// How many bytes at the start of `function` can make way for a jump: whole instructions that run
// the same from any address, and that the function never jumps into.
std::optional<std::size_t> movable_prefix(std::span<const std::uint8_t> function);

}  // namespace mvx

// Finding the key instructions: WRPKRU and XRSTOR, which can change a thread's rights, and
// WRGSBASE. A jump into the middle of another instruction runs them too, so only their bytes count.
#pragma once

#include <optional>

#include "interpose/jumps.h"

namespace interpose {

// The bytes of one, after its prefixes.
inline constexpr std::size_t kKeyInstructionSize = 3;

// The offset of the first one that starts at `from` or later.
std::optional<std::size_t> find_key_instruction(Code code, std::size_t from = 0);

// The offsets of the instruction that the byte at `offset` is meant to belong to. It is decoded
// from `known_start`, if that is the offset of an earlier instruction. Otherwise decoding from
// several places has to lead to the same one, as it does in code but hardly ever in data.
std::optional<Range> find_enclosing_instruction(Code code, std::size_t offset,
                                                std::size_t known_start);

}  // namespace interpose

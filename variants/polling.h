// Recognising the instructions of a loop that only looks at memory.
#pragma once

#include <cstdint>
#include <span>

namespace variants {

enum class Effect {
  kRegistersOnly,
  kReads,    // At an address without an index register.
  kAnything  // It may write, or is not one of the few instructions that such loops are made of.
};

// `code` starts at an instruction, and has at least 8 bytes.
Effect effect_of(std::span<const std::uint8_t> code);

}  // namespace variants

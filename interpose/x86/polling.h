// Recognising the instructions of a loop that only looks at memory.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "interpose/thread.h"

namespace interpose {

enum class Effect {
  kRegistersOnly,
  kReads,    // At an address without an index register.
  kAnything  // It may write, or is not one of the few instructions that such loops are made of.
};

// `code` starts at an instruction, and has at least 8 bytes.
Effect effect_of(std::span<const std::uint8_t> code);

// Where an instruction stores a number, if it is one of those that can count in memory. `code` has
// 16 bytes and ran with `registers`, after which the thread was at `next`.
std::optional<Address> target_of(std::span<const std::uint8_t> code, const Registers& registers,
                                 Address next);

}  // namespace interpose

// Decoding as much of an instruction as it takes to move it, or to see what memory it uses.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "interpose/kernel.h"

namespace interpose {

struct Instruction {
  static constexpr std::size_t kMaxSize = 15;
  enum class Flow : std::uint8_t {
    kNext,
    kJump,      // By `distance`.
    kBranch,    // The same, on the condition in the opcode's low four bits.
    kIndirect,  // A jump through a register or memory, or a return.
    kBound,     // It works only where it is, as a call does.
    kSystem,    // It enters the kernel or shows the trap flag, so it is neither moved nor stepped.
  };

  bool is(std::uint8_t in_map, std::uint8_t wanted) const {
    return map == in_map && opcode == wanted;
  }
  bool is_movable() const { return flow < Flow::kBound; }
  bool is_pause() const { return is(0, 0x90) && repeats && size == 2; }
  // The size of an element if it is `rep stos` or `rep movs`, and otherwise 0.
  unsigned repeated_size() const;
  bool is_copy() const { return is(0, 0xa4) || is(0, 0xa5); }
  // These two err towards false.
  bool overwrites_flags() const;
  bool leaves_flags_alone() const;
  // The address of the memory that its ModRM byte names. `registers` are in the order of their
  // encoding, and `next` is the address after the instruction.
  std::optional<Address> operand(std::span<const std::uint64_t, 16> registers, Address next,
                                 Address thread_pointer) const;

  std::uint8_t size = 0;
  std::uint8_t map = 0;  // 1 is that of 0F, 2 of 0F 38, and 3 of 0F 3A.
  std::uint8_t opcode = 0;
  std::uint8_t rex = 0;  // Its low four bits, also from a vector prefix.
  std::optional<std::uint8_t> modrm;
  std::uint8_t sib = 0;
  // Where a displacement from the next instruction is among its bytes, or 0.
  std::uint8_t relative_at = 0;
  Flow flow = Flow::kNext;
  bool repeats = false;
  bool is_narrow = false;  // It has the operand-size prefix.
  bool is_thread_local = false;
  bool has_short_address = false;
  std::int32_t distance = 0;  // Of a jump, or the displacement of its operand.
};

// The instruction that `code` starts with, if it is whole and known.
std::optional<Instruction> decode(std::span<const std::uint8_t> code);

}  // namespace interpose

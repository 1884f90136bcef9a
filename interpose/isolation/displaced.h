// One instruction that cannot run where it is.
#pragma once

#include <ucontext.h>

#include <array>

#include "interpose/thread.h"
#include "interpose/x86/instruction.h"

namespace interpose::guarded {

class Displaced {
 public:
  using Bytes = std::array<std::uint8_t, Instruction::kMaxSize>;

  // The instruction, and after it a jump back.
  struct Copy {
    using Bytes = std::array<std::uint8_t, 32>;

    Bytes bytes{};
    std::size_t size = 0;  // Without the jump.
  };

  Displaced(Address address, const Bytes& bytes);

  // The monitor carries out jumps, calls and the key instructions themselves.
  bool is_emulated() const;
  // Returns false if the instruction faults.
  bool emulate(ucontext_t& context) const;

  // Nothing if that would have a key instruction too, or is out of reach.
  std::optional<Copy> copy_at(Address place) const;
  // A copy may read its constant from the thread's mailbox.
  void prepare_copy(const Thread& thread) const;

 private:
  Address next() const { return address_ + instruction_.size; }
  unsigned extension() const { return instruction_.modrm.value_or(0) >> 3 & 7; }
  bool is_call() const {
    return instruction_.is(0, 0xe8) || (instruction_.is(0, 0xff) && extension() == 2);
  }
  std::optional<std::uint8_t> opcode_with_memory() const;
  std::size_t constant_size() const;

  Address address_;
  Bytes bytes_;
  Instruction instruction_;
  bool is_key_instruction_;
};

}  // namespace interpose::guarded

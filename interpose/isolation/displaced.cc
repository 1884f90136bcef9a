#include "interpose/isolation/displaced.h"

#include <algorithm>

#include "interpose/handler.h"
#include "interpose/isolation/gate.h"
#include "interpose/isolation/scanner.h"
#include "interpose/program_memory.h"
#include "interpose/traps.h"
#include "interpose/vector_state.h"
#include "interpose/x86/processor_state.h"

namespace interpose::guarded {
namespace {

using Flow = Instruction::Flow;

constexpr std::uint8_t kWide = 8;  // In a REX prefix.

bool holds(unsigned condition, std::uint64_t flags) {
  const auto flag = [flags](int bit) { return (flags >> bit & 1) != 0; };
  const bool carry = flag(0);
  const bool zero = flag(6);
  const bool less = flag(7) != flag(11);
  const std::array all = {flag(11), carry,   zero, carry || zero,
                          flag(7),  flag(2), less, less || zero};
  return all[condition >> 1 & 7] != (condition % 2 != 0);
}

}  // namespace

Displaced::Displaced(Address address, const Bytes& bytes)
    : address_(address),
      bytes_(bytes),
      instruction_(decode(bytes).value_or(Instruction{})),
      is_key_instruction_(
          instruction_.map == 1 &&
          find_key_instruction(bytes) ==
              static_cast<std::size_t>(std::ranges::find(bytes, 0x0f) - bytes.begin())) {}

bool Displaced::is_emulated() const {
  return is_key_instruction_ || is_call() || instruction_.flow == Flow::kJump ||
         instruction_.flow == Flow::kBranch;
}

bool Displaced::emulate(ucontext_t& context) const {
  Registers& registers = registers_of(context);
  const GeneralRegisters general = general_registers(registers);
  const std::optional<Address> operand =
      instruction_.operand(general, next(), instruction_.is_thread_local ? thread_pointer() : 0);
  std::optional<Address> target = next();
  if (!is_key_instruction_) {
    if (instruction_.modrm) {
      target = operand ? load<Address>(*operand)
                       : general[(*instruction_.modrm & 7) | (instruction_.rex & 1) << 3];
    } else if (instruction_.flow != Flow::kBranch ||
               holds(instruction_.opcode & 15, registers.rflags)) {
      *target += instruction_.distance;
    }
    if (!target || (is_call() && !store(registers.rsp - sizeof(Address), next()))) return false;
    if (is_call()) registers.rsp -= sizeof(Address);
  } else if (operand) {
    const std::uint64_t features = registers.rdx << 32 | static_cast<std::uint32_t>(registers.rax);
    if (!restore_into_frame(address_of(context.uc_mcontext.fpregs), *operand, features))
      return false;
  } else if (instruction_.opcode != 1) {
    fail("the program changed %gs, which the monitor needs");
  }
  // The program has no key of its own, so WRPKRU does nothing.
  registers.rip = *target;
  return true;
}

// For an instruction on a register and a constant of 32 or 64 bits: that on the register and
// memory.
std::optional<std::uint8_t> Displaced::opcode_with_memory() const {
  constexpr std::uint8_t kLoad = 0x8b;
  constexpr std::uint8_t kTest = 0x85;
  const std::uint8_t opcode = instruction_.opcode;
  if (instruction_.map != 0 || instruction_.is_narrow ||
      instruction_.modrm.value_or(0xc0) >> 6 != 3)
    return std::nullopt;
  if (opcode >> 3 == 0xb8 >> 3 || (opcode == 0xc7 && extension() == 0)) return kLoad;
  if (opcode == 0xa9 || (opcode == 0xf7 && extension() == 0)) return kTest;
  if (opcode == 0x81) return extension() << 3 | 3;
  return opcode < 0x40 && opcode % 8 == 5 ? std::optional<std::uint8_t>(opcode - 2) : std::nullopt;
}

std::size_t Displaced::constant_size() const {
  return instruction_.opcode >> 3 == 0xb8 >> 3 && (instruction_.rex & kWide) != 0 ? 8 : 4;
}

void Displaced::prepare_copy(const Thread& thread) const {
  if (!opcode_with_memory()) return;
  std::int64_t constant = 0;
  __builtin_memcpy(&constant, &bytes_[instruction_.size - constant_size()], constant_size());
  in_mailbox(thread, MAILBOX_CONSTANT) =
      constant_size() == sizeof constant ? constant : static_cast<std::int32_t>(constant);
}

std::optional<Displaced::Copy> Displaced::copy_at(Address place) const {
  if (instruction_.size == 0 || !instruction_.is_movable()) return std::nullopt;
  Copy copy{.size = instruction_.size};
  const auto put = [&](std::size_t at, std::int64_t number) {
    __builtin_memcpy(&copy.bytes[at], &number, sizeof(std::int32_t));
    return number == static_cast<std::int32_t>(number);
  };
  if (const std::optional<std::uint8_t> opcode = opcode_with_memory()) {
    const bool is_on_accumulator = !instruction_.modrm && instruction_.opcode < 0xb8;
    const unsigned number =
        is_on_accumulator
            ? 0
            : (instruction_.modrm.value_or(instruction_.opcode) & 7) | (instruction_.rex & 1) << 3;
    copy = {
        {0x65, static_cast<std::uint8_t>(0x40 | (instruction_.rex & kWide) | (number >> 3) << 2),
         *opcode, static_cast<std::uint8_t>((number & 7) << 3 | 4), 0x25},
        9};
    put(5, THREAD_MAILBOX + MAILBOX_CONSTANT);
  } else {
    std::copy_n(bytes_.begin(), copy.size, copy.bytes.begin());
    if (instruction_.relative_at != 0 &&
        !put(instruction_.relative_at,
             instruction_.distance + static_cast<std::int64_t>(address_ - place)))
      return std::nullopt;
  }
  copy.bytes[copy.size] = 0xe9;
  const bool reaches =
      put(copy.size + 1, static_cast<std::int64_t>(next() - (place + copy.size + kJumpSize)));
  return reaches && !find_key_instruction(copy.bytes) ? std::optional(copy) : std::nullopt;
}

}  // namespace interpose::guarded

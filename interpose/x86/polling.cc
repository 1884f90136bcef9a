#include "interpose/x86/polling.h"

#include <asm/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>

namespace interpose {
namespace {

// `operands` starts at the ModRM byte.
Effect effect_on_operand(std::span<const std::uint8_t> operands, bool writes, bool extended_index) {
  constexpr unsigned kHasSib = 4;
  constexpr unsigned kNoIndex = 4;
  if (operands[0] >> 6 == 3) return Effect::kRegistersOnly;
  const bool indexed =
      (operands[0] & 7) == kHasSib && (extended_index || (operands[1] >> 3 & 7) != kNoIndex);
  return writes || indexed ? Effect::kAnything : Effect::kReads;
}

// The length of the opcode, or 0 if it does not write its ModRM operand.
std::size_t storing_opcode_size(std::span<const std::uint8_t> code) {
  // Arithmetic with a constant, xchg, mov, shifts, neg and inc; then movss, movd, cmpxchg and xadd.
  constexpr std::uint8_t kShort[] = {0x80, 0x81, 0x83, 0x86, 0x87, 0x88, 0x89, 0xc0, 0xc1, 0xc6,
                                     0xc7, 0xd0, 0xd1, 0xd2, 0xd3, 0xf6, 0xf7, 0xfe, 0xff};
  constexpr std::uint8_t kLong[] = {0x11, 0x7e, 0xd6, 0xb0, 0xb1, 0xc0, 0xc1};
  if (code[0] == 0x0f) return std::ranges::count(kLong, code[1]) != 0 ? 2 : 0;
  return (code[0] < 0x38 && (code[0] & 7) < 2) || std::ranges::count(kShort, code[0]) != 0 ? 1 : 0;
}

std::uint64_t register_numbered(const Registers& r, unsigned number) {
  return std::array{r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi,
                    r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15}[number];
}

}  // namespace

std::optional<Address> target_of(std::span<const std::uint8_t> code, const Registers& registers,
                                 Address next) {
  constexpr std::uint8_t kThreadLocal = 0x64;
  constexpr std::uint8_t kPrefixes[] = {0x66, 0xf0, 0xf2, 0xf3, kThreadLocal};
  Address address = 0;
  for (int i = 0; i < 4 && std::ranges::count(kPrefixes, code[0]) != 0; ++i) {
    if (code[0] == kThreadLocal) sys(SYS_arch_prctl, ARCH_GET_FS, &address);
    code = code.subspan(1);
  }
  const unsigned rex = code[0] >> 4 == 4 ? code[0] : 0;
  if (rex != 0) code = code.subspan(1);
  const std::size_t opcode_size = storing_opcode_size(code);
  const unsigned mode = code[opcode_size] >> 6;
  if (opcode_size == 0 || mode == 3) return std::nullopt;

  unsigned base = code[opcode_size] & 7;
  const bool has_sib = base == 4;
  code = code.subspan(opcode_size + 1);
  if (has_sib) {
    const unsigned index = (code[0] >> 3 & 7) | (rex & 2) << 2;
    if (index != 4) address += register_numbered(registers, index) << (code[0] >> 6);
    base = code[0] & 7;
    code = code.subspan(1);
  }
  std::int32_t displacement = 0;
  __builtin_memcpy(&displacement, code.data(), sizeof displacement);
  if (mode == 0 && base == 5) return address + displacement + (has_sib ? 0 : next);
  if (mode != 2) displacement = mode == 1 ? static_cast<std::int8_t>(code[0]) : 0;
  return address + register_numbered(registers, base | (rex & 1) << 3) + displacement;
}

Effect effect_of(std::span<const std::uint8_t> code) {
  if (code[0] == 0x66 || code[0] == 0xf3) code = code.subspan(1);
  const bool has_rex = code[0] >> 4 == 4;
  const bool extended_index = has_rex && (code[0] & 2) != 0;
  if (has_rex) code = code.subspan(1);
  const unsigned opcode = code[0];
  const unsigned extension = code[1] >> 3 & 7;
  const auto operand = [&](bool writes) {
    return effect_on_operand(code.subspan(1), writes, extended_index);
  };

  if (opcode == 0x0f) {
    if (code[1] >> 4 == 8 || code[1] == 0x1f) return Effect::kRegistersOnly;  // jcc, nop
    const bool extends = (code[1] & 0xf6) == 0xb6;                            // movzx, movsx
    return extends ? effect_on_operand(code.subspan(2), false, extended_index) : Effect::kAnything;
  }
  // Arithmetic, in rows of eight opcodes. The first two of a row write the operand, but for cmp.
  if (opcode < 0x40 && (opcode & 7) < 4) return operand((opcode & 2) == 0 && opcode < 0x38);
  if ((opcode < 0x40 && (opcode & 7) < 6) || opcode >> 4 == 7) return Effect::kRegistersOnly;
  switch (opcode) {
    case 0x8d:  // lea
    case 0x90:  // nop, pause
    case 0xa8:  // test
    case 0xa9:
    case 0xe9:  // jmp
    case 0xeb:
      return Effect::kRegistersOnly;
    case 0x63:  // movsxd
    case 0x84:  // test
    case 0x85:
    case 0x8a:  // mov
    case 0x8b:
      return operand(false);
    case 0x88:  // mov
    case 0x89:
      return operand(true);
    case 0x80:  // Arithmetic with a constant; 7 is cmp.
    case 0x81:
    case 0x83:
      return operand(extension != 7);
    case 0xf6:  // 0 is test.
    case 0xf7:
      return operand(extension != 0);
    case 0xff:  // inc, dec
      return extension < 2 ? operand(true) : Effect::kAnything;
    default:
      return Effect::kAnything;
  }
}

}  // namespace interpose

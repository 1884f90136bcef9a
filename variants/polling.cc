#include "variants/polling.h"

namespace variants {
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

}  // namespace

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

}  // namespace variants

#include "mvx/elf/machine_code.h"

#include <algorithm>
#include <array>

#include "mvx/elf/decoder.h"
#include "variants/protocol/hash.h"

namespace mvx {
namespace {

// Visits each instruction and the offset of its end, until `visit` returns true or one is unknown.
bool any_instruction(Code code, auto visit) {
  const Decoder decoder;
  for (std::size_t at = 0; const auto instruction = decoder.decode(code.subspan(at));) {
    at += instruction->length;
    if (visit(*instruction, at)) return true;
  }
  return false;
}

bool is_direct(const ZydisDecodedInstruction& branch) { return branch.raw.imm[0].is_relative != 0; }

}  // namespace

Access access_of(Code code) {
  Decoder::Operands operands{};
  const auto instruction = Decoder().decode(code, operands);
  if (!instruction) return Access::kNone;
  if (instruction->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE && !is_direct(*instruction))
    return Access::kJump;
  Access access = Access::kNone;
  for (const ZydisDecodedOperand& operand : std::span(operands).first(instruction->operand_count)) {
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) continue;
    const bool writes = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
    access = std::max(access, writes ? Access::kWrite : Access::kRead);
  }
  return access;
}

std::optional<std::uint64_t> call_before(Code function, std::uint64_t start,
                                         std::uint64_t return_address) {
  std::optional<std::uint64_t> target;
  any_instruction(function, [&](const ZydisDecodedInstruction& instruction, std::size_t end) {
    if (start + end == return_address && instruction.mnemonic == ZYDIS_MNEMONIC_CALL)
      target = is_direct(instruction) ? return_address + instruction.raw.imm[0].value.s : 0;
    return start + end >= return_address;
  });
  return target;
}

bool may_jump_to(Code function, std::uint64_t start, std::uint64_t target) {
  return any_instruction(
      function, [&](const ZydisDecodedInstruction& instruction, std::size_t end) {
        return instruction.mnemonic == ZYDIS_MNEMONIC_JMP &&
               (!is_direct(instruction) || start + end + instruction.raw.imm[0].value.s == target);
      });
}

bool is_import_stub(Code code) {
  bool is_stub = false;
  any_instruction(code, [&](const ZydisDecodedInstruction& instruction, std::size_t /*end*/) {
    is_stub = instruction.mnemonic == ZYDIS_MNEMONIC_JMP && !is_direct(instruction) &&
              (instruction.attributes & ZYDIS_ATTRIB_IS_RELATIVE) != 0;
    return instruction.mnemonic != ZYDIS_MNEMONIC_ENDBR64;
  });
  return is_stub;
}

// The caller says in al how many vector registers hold arguments, so such a function tests that
// before anything has set it.
bool is_variadic(Code function) {
  constexpr std::array<std::uint8_t, 2> kTestAl = {0x84, 0xc0};
  constexpr std::size_t kLongestPrologue = 128;
  bool tests_count = false;
  any_instruction(function, [&](const ZydisDecodedInstruction& instruction, std::size_t end) {
    const Code bytes = function.first(end).last(instruction.length);
    Decoder::Operands operands{};
    Decoder().decode(bytes, operands);
    const ZydisDecodedOperand& first = operands[0];
    const bool uses_rax = first.type == ZYDIS_OPERAND_TYPE_REGISTER &&
                          ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64,
                                                           first.reg.value) == ZYDIS_REGISTER_RAX;
    tests_count = std::ranges::equal(bytes, kTestAl);
    return uses_rax || instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE ||
           end > kLongestPrologue;
  });
  return tests_count;
}

bool may_return(Code function) {
  return any_instruction(
      function, [&](const ZydisDecodedInstruction& instruction, std::size_t end) {
        const bool leaves =
            !is_direct(instruction) || end + instruction.raw.imm[0].value.s >= function.size();
        return instruction.mnemonic == ZYDIS_MNEMONIC_RET ||
               (instruction.mnemonic == ZYDIS_MNEMONIC_JMP && leaves);
      });
}

std::uint32_t fingerprint_of(Code function) {
  protocol::Hash hash;
  any_instruction(function, [&](const ZydisDecodedInstruction& instruction, std::size_t /*end*/) {
    // Padding depends on where the function is, and a constant may be a line's number.
    if (instruction.mnemonic != ZYDIS_MNEMONIC_NOP)
      hash.add(instruction.mnemonic).add(instruction.raw.modrm.reg);
    return false;
  });
  return static_cast<std::uint32_t>(hash.value());
}

}  // namespace mvx

// Where code keeps a value.
#pragma once

#include <algorithm>

#include "mvx/extract/graph.h"

namespace mvx::extract {

inline ZydisRegister whole(ZydisRegister part) {
  return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}

// A register, or memory at an offset from that.
struct Place {
  ZydisRegister base;
  std::optional<std::int64_t> offset{};

  auto operator<=>(const Place&) const = default;
};

inline std::optional<Place> place_of(const ZydisDecodedOperand& operand) {
  if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) return Place{whole(operand.reg.value)};
  const bool is_simple =
      operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.index == ZYDIS_REGISTER_NONE &&
      operand.mem.base != ZYDIS_REGISTER_NONE && operand.mem.base != ZYDIS_REGISTER_RIP;
  return is_simple ? std::optional(Place{whole(operand.mem.base), operand.mem.disp.value})
                   : std::nullopt;
}

inline bool writes(const Instruction& instruction, Place place) {
  return std::ranges::any_of(instruction.all_operands(), [&](const ZydisDecodedOperand& operand) {
    return (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0 && place_of(operand) == place;
  });
}

}  // namespace mvx::extract

// Zydis is the oracle. The monitor cannot use it, since it is freestanding and copied at each
// start.
#include "interpose/x86/instruction.h"

#include <Zydis/Zydis.h>

#include <array>
#include <catch2/catch.hpp>
#include <random>

namespace interpose {
namespace {

using Bytes = std::array<std::uint8_t, Instruction::kMaxSize>;

// Random bytes would seldom have the prefixes and escapes that matter.
Bytes draw_code(std::mt19937& random) {
  constexpr std::uint8_t kLikely[] = {0x0f, 0x0f, 0x66, 0xf3, 0xf2, 0x48, 0x41, 0x67,
                                      0xc4, 0xc5, 0x62, 0x38, 0x3a, 0x05, 0x04, 0x64};
  Bytes code;
  for (std::uint8_t& byte : code) byte = random() % 3 == 0 ? kLikely[random() % 16] : random();
  return code;
}

TEST_CASE("whatever is decoded has the size and the relative part that Zydis finds") {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  std::mt19937 random(GENERATE(1U, 2U));
  int valid = 0;
  int known = 0;
  for (int i = 0; i < 300'000; ++i) {
    const Bytes code = draw_code(random);
    ZydisDecodedInstruction oracle;
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data(), code.size(), &oracle)))
      continue;
    ++valid;
    const std::optional<Instruction> own = decode(code);
    if (!own) continue;
    ++known;
    const bool is_relative = (oracle.attributes & ZYDIS_ATTRIB_IS_RELATIVE) != 0;
    const bool jumps =
        own->flow == Instruction::Flow::kJump || own->flow == Instruction::Flow::kBranch;
    const ZydisAccessedFlagsMask tested = oracle.cpu_flags->tested;
    if (own->size == oracle.length && !decode(std::span(code).first(own->size - 1)) &&
        (!own->is_movable() || is_relative == (jumps || own->relative_at != 0)) &&
        (own->relative_at == 0 || own->relative_at == oracle.raw.disp.offset) &&
        (!(own->overwrites_flags() || own->leaves_flags_alone()) || tested == 0))
      continue;
    CAPTURE(code, own->size, oracle.length);
    FAIL(ZydisMnemonicGetString(oracle.mnemonic));
  }
  CHECK(known > valid * 0.98);
}

TEST_CASE("an operand's address has its base, index, displacement and segment") {
  std::array<std::uint64_t, 16> registers{};
  registers[3] = 0x1000;  // rbx
  registers[12] = 0x20;
  const auto operand_of = [&](const Bytes& code) {
    return decode(code).value_or(Instruction{}).operand(registers, 0x5000, 0x70000);
  };
  CHECK(operand_of({0x4a, 0x8b, 0x44, 0xa3, 0xf8}) == 0x1000 + 4 * 0x20 - 8);
  CHECK(operand_of({0x8b, 0x05, 0x10, 0, 0, 0}) == 0x5010);
  CHECK(operand_of({0x64, 0x8b, 0x04, 0x25, 0x30, 0, 0, 0}) == 0x70030);
  CHECK(!operand_of({0x48, 0x8d, 0x03}));  // lea
}

}  // namespace
}  // namespace interpose

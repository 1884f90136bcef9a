// Decoding x86-64 instructions, with Zydis.
#pragma once

#include <Zydis/Zydis.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace mvx {

class Decoder {
 public:
  // kMinimal is faster, and gives little more than the mnemonic and the length.
  enum class Detail { kMinimal, kFull };

  explicit Decoder(Detail detail = Detail::kFull) {
    ZydisDecoderInit(&decoder_, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder_, ZYDIS_DECODER_MODE_MINIMAL,
                           detail == Detail::kMinimal ? ZYAN_TRUE : ZYAN_FALSE);
  }

  // The instruction that `code` starts with, if that is one.
  std::optional<ZydisDecodedInstruction> decode(std::span<const std::uint8_t> code) const {
    ZydisDecodedInstruction instruction;
    const ZyanStatus status =
        ZydisDecoderDecodeInstruction(&decoder_, nullptr, code.data(), code.size(), &instruction);
    return ZYAN_SUCCESS(status) ? std::optional(instruction) : std::nullopt;
  }

  // The same, with its operands.
  using Operands = std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT>;
  std::optional<ZydisDecodedInstruction> decode(std::span<const std::uint8_t> code,
                                                Operands& operands) const {
    ZydisDecodedInstruction instruction;
    const ZyanStatus status =
        ZydisDecoderDecodeFull(&decoder_, code.data(), code.size(), &instruction, operands.data());
    return ZYAN_SUCCESS(status) ? std::optional(instruction) : std::nullopt;
  }

 private:
  ZydisDecoder decoder_{};
};

}  // namespace mvx

// Decoding x86-64 instructions, with Zydis.
#pragma once

#include <Zydis/Zydis.h>

#include <cstdint>
#include <optional>
#include <span>

namespace mvx {

class Decoder {
 public:
  Decoder() { ZydisDecoderInit(&decoder_, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64); }

  // The instruction that `code` starts with, if that is one.
  std::optional<ZydisDecodedInstruction> decode(std::span<const std::uint8_t> code) const {
    ZydisDecodedInstruction instruction;
    const ZyanStatus status =
        ZydisDecoderDecodeInstruction(&decoder_, nullptr, code.data(), code.size(), &instruction);
    return ZYAN_SUCCESS(status) ? std::optional(instruction) : std::nullopt;
  }

 private:
  ZydisDecoder decoder_{};
};

}  // namespace mvx

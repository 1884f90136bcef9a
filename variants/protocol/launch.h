// What a monitor is told when it is executed. The program's environment is not ours to change, so
// it comes as three more arguments after the program's own:
//
//   the file's name, the words from its `#!` lines, and a Launch in hexadecimal.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "variants/protocol/arena.h"

namespace protocol {

inline constexpr std::size_t kLaunchArgumentCount = 3;

struct Launch {
  using Encoded = std::array<char, 2 * 72 + 1>;

  std::uint64_t blocked_signals = 0;
  std::uint64_t ignored_signals = 0;
  Geometry geometry;
  std::uint32_t variant = 0;
  std::uint32_t slot = 0;
  std::uint32_t process_slot = 0;
  // From the coordinator: the descriptors are not hidden yet, and the file is not open.
  std::int32_t first = 0;
  std::int32_t image = -1;
  std::int32_t arena = -1;
  std::int32_t areas = -1;
  std::int32_t channel = -1;
  std::int32_t old_executable = -1;
  std::int32_t executable = -1;
  std::int32_t interpreter = -1;
  std::int32_t unused = 0;

  Encoded encode() const {
    Encoded text{};
    std::size_t at = 0;
    for (const std::uint8_t byte : std::bit_cast<Bytes>(*this)) {
      text[at++] = kDigits[byte >> 4];
      text[at++] = kDigits[byte & 15];
    }
    return text;
  }

  static Launch decode(const char* text) {
    const auto next_digit = [&text] { return *text >= 'a' ? *text++ - 'a' + 10 : *text++ - '0'; };
    Bytes bytes{};
    for (std::uint8_t& byte : bytes) {
      byte = next_digit() << 4;
      byte |= next_digit();
    }
    return std::bit_cast<Launch>(bytes);
  }

 private:
  using Bytes = std::array<std::uint8_t, 72>;
  static constexpr char kDigits[] = "0123456789abcdef";
};

}  // namespace protocol

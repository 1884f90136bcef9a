// What a monitor is told when it is executed. The program's environment is not ours to change, so
// it comes as more arguments after the program's own. The last three are:
//
//   the file's name, the words from its `#!` lines, and a Launch in hexadecimal.
//
// Before those, a monitor passes on what else has to outlive execve (variants/engine/exec_state.h).
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "variants/protocol/arena.h"

namespace protocol {

inline constexpr std::size_t kLaunchArgumentCount = 3;

// Writes two digits for each byte, and a NUL.
inline void to_hexadecimal(std::span<const std::byte> bytes, char* text) {
  constexpr char kDigits[] = "0123456789abcdef";
  for (const std::byte byte : bytes) {
    *text++ = kDigits[std::to_integer<int>(byte) >> 4];
    *text++ = kDigits[std::to_integer<int>(byte) & 15];
  }
  *text = '\0';
}

inline void from_hexadecimal(const char* text, std::span<std::byte> bytes) {
  const auto next_digit = [&text] { return *text >= 'a' ? *text++ - 'a' + 10 : *text++ - '0'; };
  for (std::byte& byte : bytes) {
    byte = static_cast<std::byte>(next_digit() << 4);
    byte |= static_cast<std::byte>(next_digit());
  }
}

struct Launch {
  using Encoded = std::array<char, 2 * 72 + 1>;

  std::uint64_t blocked_signals = 0;
  std::uint64_t ignored_signals = 0;
  Geometry geometry;
  std::uint32_t variant = 0;
  std::uint32_t slot = 0;
  std::uint32_t process_slot = 0;
  // From the coordinator, the socket on which it has answered kFetchArena in advance. The
  // descriptors are not hidden yet then, and the file is not open.
  std::int32_t first_answer = -1;
  std::int32_t image = -1;
  std::int32_t rings = -1;
  std::int32_t replay_rings = -1;
  std::int32_t channel = -1;
  std::int32_t old_executable = -1;
  std::int32_t executable = -1;
  std::int32_t interpreter = -1;
  std::uint32_t state_argument_count = 0;

  bool is_first() const { return first_answer >= 0; }

  Encoded encode() const {
    Encoded text{};
    to_hexadecimal(std::as_bytes(std::span(this, 1)), text.data());
    return text;
  }

  static Launch decode(const char* text) {
    Launch launch;
    from_hexadecimal(text, std::as_writable_bytes(std::span(&launch, 1)));
    return launch;
  }
};

static_assert(sizeof(Launch::Encoded) == 2 * sizeof(Launch) + 1);

}  // namespace protocol

// Reading the words that users write, and printing numbers and bytes.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <optional>

#include "mvx/base/error.h"

namespace mvx {

inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

// Returns nothing unless the whole text is a number that fits. An integer may be given a base.
template <typename T>
std::optional<T> parse_number(std::string_view text, auto... base) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base...);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

// Takes a name such as ENOENT in any letter case. Returns 0 if there is no such error.
inline int errno_named(std::string_view text) {
  const std::string wanted = lower_case(text);
  // libc gives one name for each number, and these share theirs.
  if (wanted == "ewouldblock") return EWOULDBLOCK;
  if (wanted == "enotsup") return ENOTSUP;
  if (wanted == "edeadlock") return EDEADLOCK;
  for (int error = 1; error <= EHWPOISON; ++error) {
    const char* name = strerrorname_np(error);
    if (name != nullptr && lower_case(name) == wanted) return error;
  }
  return 0;
}

// For a message: the text as it is, or quoted if it is empty or not printable ASCII.
inline std::string printable(std::string_view text) {
  const bool plain =
      std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; });
  return plain && !text.empty() ? std::string(text) : quote(text);
}

inline std::string to_hex(std::uint64_t value) {
  char digits[16];
  return "0x" + std::string(digits, std::to_chars(digits, std::end(digits), value, 16).ptr);
}

inline std::string bytes_to_hex(std::string_view bytes) {
  constexpr char kDigits[] = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) text += {kDigits[byte >> 4], kDigits[byte & 15]};
  return text;
}

}  // namespace mvx

// Strings: reading the words that users write, printing numbers, and the bytes of a value.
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

// Any bytes as one word for a shell, which is also safe in a terminal.
inline std::string shell_word(std::string_view text) {
  constexpr std::string_view kPlainSigns = "_-+=:,./@%";
  const auto is_plain = [&](unsigned char byte) {
    return std::isalnum(byte) != 0 ||
           kPlainSigns.find(static_cast<char>(byte)) != std::string::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const unsigned char byte : text) {
    word += byte == '\''               ? "'\\''"
            : byte < ' ' || byte > '~' ? fmt::format("'$'\\{:03o}''", byte)
                                       : std::string(1, static_cast<char>(byte));
  }
  return word + "'";
}

// For a message: the start of a text, quoted.
inline std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  return quote(text.substr(0, kLongest)) + (text.size() > kLongest ? "..." : "");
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

inline std::optional<std::string> hex_to_bytes(std::string_view text) {
  std::string bytes;
  for (; text.size() >= 2; text.remove_prefix(2)) {
    const auto byte = parse_number<std::uint8_t>(text.substr(0, 2), 16);
    if (!byte) break;
    bytes += static_cast<char>(*byte);
  }
  return text.empty() ? std::optional(bytes) : std::nullopt;
}

inline bool starts_with_any(std::string_view text,
                            std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

inline std::string base_name(std::string_view path) {
  return std::string(path.substr(path.rfind('/') + 1));
}

template <typename T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// The T that `bytes` starts with, which need not be aligned. What `bytes` lacks is zero.
template <typename T>
T value_in(std::string_view bytes) {
  T value{};
  if (bytes.size() >= sizeof value) [[likely]]
    std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
  else
    bytes.copy(reinterpret_cast<char*>(&value), bytes.size());
  return value;
}

}  // namespace mvx

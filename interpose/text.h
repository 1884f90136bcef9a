// Building and parsing short strings without libc.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace interpose {

// Always ends in a NUL. What does not fit is dropped.
template <std::size_t kCapacity>
class Text {
 public:
  Text() { characters_[0] = '\0'; }

  Text& operator<<(std::string_view text) {
    for (const char character : text) {
      if (size_ + 1 < kCapacity) characters_[size_++] = character;
    }
    characters_[size_] = '\0';
    return *this;
  }

  Text& operator<<(std::uint64_t number) {
    if (number >= 10) *this << number / 10;
    const char digit = static_cast<char>('0' + number % 10);
    return *this << std::string_view(&digit, 1);
  }

  const char* c_str() const { return characters_.data(); }
  std::string_view view() const { return {characters_.data(), size_}; }

 private:
  std::size_t size_ = 0;
  std::array<char, kCapacity> characters_;
};

// Unlike string_view's substr and starts_with, these have no way to throw.
constexpr std::string_view first(std::string_view text, std::size_t count) {
  return {text.data(), count < text.size() ? count : text.size()};
}
constexpr std::string_view after(std::string_view text, std::size_t count) {
  text.remove_prefix(first(text, count).size());
  return text;
}

constexpr bool begins(std::string_view text, std::string_view prefix) {
  return first(text, prefix.size()) == prefix;
}

constexpr std::optional<int> parse_decimal(std::string_view text) {
  if (text.empty() || text.size() > 9) return std::nullopt;
  int value = 0;
  for (const char digit : text) {
    if (digit < '0' || digit > '9') return std::nullopt;
    value = value * 10 + (digit - '0');
  }
  return value;
}

}  // namespace interpose

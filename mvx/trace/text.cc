#include "mvx/trace/text.h"

#include <algorithm>

namespace mvx::trace {

void Text::grow(std::size_t count) { bytes_.resize(2 * (size_ + count)); }

void Text::drop_front(std::size_t count) {
  if (count == 0) return;
  size_ -= count;
  std::memmove(bytes_.data(), bytes_.data() + count, size_);
}

Text& Text::operator<<(Hex number) {
  return number.value == 0 ? *this << '0' : *this << "0x" << Padded{number.value, 0, '0', 16};
}

Text& Text::operator<<(Pointer pointer) {
  return pointer.value == 0 ? *this << "NULL" : *this << Hex{pointer.value};
}

Text& Text::operator<<(Padded number) {
  char digits[kLongestNumber];
  const std::string_view text(
      digits, std::to_chars(digits, std::end(digits), number.value, number.base).ptr);
  for (std::size_t width = text.size(); width < number.width; ++width) *this << number.filler;
  return *this << text;
}

Text& Text::operator<<(Quoted string) {
  const std::string_view bytes = string.bytes;
  char* const start = room(4 * bytes.size() + 2);
  char* next = start;
  *next++ = '"';
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const auto byte = static_cast<unsigned char>(bytes[i]);
    if (byte >= ' ' && byte <= '~') {
      if (byte == '"' || byte == '\\') *next++ = '\\';
      *next++ = bytes[i];
      continue;
    }
    *next++ = '\\';
    if (byte >= '\t' && byte <= '\r') {
      *next++ = "tnvfr"[byte - '\t'];
      continue;
    }
    // A short escape would swallow a digit that follows it.
    const bool is_full = i + 1 < bytes.size() && bytes[i + 1] >= '0' && bytes[i + 1] <= '7';
    if (is_full || byte >= 64) *next++ = static_cast<char>('0' + (byte >> 6));
    if (is_full || byte >= 8) *next++ = static_cast<char>('0' + (byte >> 3 & 7));
    *next++ = static_cast<char>('0' + (byte & 7));
  }
  *next++ = '"';
  size_ += next - start;
  return *this;
}

void print_seconds(Text& out, std::int64_t nanoseconds) {
  // The clock may have been set back during a call.
  const std::uint64_t microseconds = std::max<std::int64_t>(nanoseconds, 0) / 1000;
  out << microseconds / 1'000'000 << '.' << Padded{microseconds % 1'000'000, 6};
}

}  // namespace mvx::trace

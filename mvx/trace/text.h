// A buffer to print into. It allocates only to grow, so a line costs no more than its characters.
#pragma once

#include <charconv>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

namespace mvx::trace {

// With 0x, unless it is 0.
struct Hex {
  std::uint64_t value;
};

// In hexadecimal, or NULL.
struct Pointer {
  std::uint64_t value;
};

struct Padded {
  std::uint64_t value;
  std::size_t width;
  char filler = '0';
  int base = 10;
};

// As a C string literal, which is printable ASCII whatever the bytes are.
struct Quoted {
  std::string_view bytes;
};

class Text {
 public:
  std::size_t size() const { return size_; }
  std::string_view view() const { return {bytes_.data(), size_}; }
  void clear() { size_ = 0; }
  void drop_front(std::size_t count);
  // With spaces.
  void pad_to(std::size_t size) {
    if (size <= size_) return;
    std::memset(room(size - size_), ' ', size - size_);
    size_ = size;
  }

  Text& operator<<(char letter) {
    *room(1) = letter;
    ++size_;
    return *this;
  }
  Text& operator<<(std::string_view text) {
    if (text.empty()) return *this;
    std::memcpy(room(text.size()), text.data(), text.size());
    size_ += text.size();
    return *this;
  }
  template <std::integral Integer>
  Text& operator<<(Integer value) {
    char* const start = room(kLongestNumber);
    size_ += std::to_chars(start, start + kLongestNumber, value).ptr - start;
    return *this;
  }
  Text& operator<<(Hex number);
  Text& operator<<(Pointer pointer);
  Text& operator<<(Padded number);
  Text& operator<<(Quoted string);

 private:
  static constexpr std::size_t kLongestNumber = 24;

  char* room(std::size_t count) {
    if (bytes_.size() - size_ < count) [[unlikely]]
      grow(count);
    return bytes_.data() + size_;
  }
  void grow(std::size_t count);

  std::vector<char> bytes_;
  std::size_t size_ = 0;
};

// Prints nothing the first time.
class Separator {
 public:
  explicit Separator(std::string_view text = ", ") : text_(text) {}

  bool is_used() const { return is_used_; }

  friend Text& operator<<(Text& out, Separator& separator) {
    if (separator.is_used_) out << separator.text_;
    separator.is_used_ = true;
    return out;
  }

 private:
  std::string_view text_;
  bool is_used_ = false;
};

// Seconds, to the microsecond.
void print_seconds(Text& out, std::int64_t nanoseconds);

}  // namespace mvx::trace

// A queue of bytes in the monitor's own region, so that the program's addresses do not depend on
// it.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace variants {

std::span<std::byte> allocate_pages(std::size_t size);
void free_pages(std::span<std::byte> pages);

class Buffer {
 public:
  std::size_t size() const { return end_ - start_; }
  bool empty() const { return size() == 0; }
  std::byte* data() const { return memory_.data() + start_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data()), size()}; }

  // Returns the new bytes. The old ones may have moved.
  std::byte* extend(std::size_t count);
  void append(std::span<const std::byte> bytes);
  // For a buffer that holds nothing but values of one type.
  template <typename T>
  std::span<T> as() const {
    return {reinterpret_cast<T*>(data()), size() / sizeof(T)};
  }
  template <typename T>
  void push(const T& value) {
    append(std::as_bytes(std::span(&value, 1)));
  }
  void drop_front(std::size_t count);
  void drop_back(std::size_t count) { end_ -= count; }
  void clear() { drop_front(size()); }
  void free();

 private:
  std::span<std::byte> memory_;
  std::size_t start_ = 0;
  std::size_t end_ = 0;
};

}  // namespace variants

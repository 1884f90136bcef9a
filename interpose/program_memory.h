// Reading and writing the program's memory. A bad address is a result here, never a crash.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "interpose/isolation.h"
#include "interpose/kernel.h"

// In program_memory.S. Each returns -1 if it faults. They do not ask is_guarded().
extern "C" {
long mvx_copy(interpose::Address to, interpose::Address from, std::size_t size);
long mvx_common_prefix(interpose::Address a, interpose::Address b, std::size_t size);
long mvx_string_length(interpose::Address text, std::size_t limit);
long mvx_compare_exchange(interpose::Address word, std::uint32_t expected, std::uint32_t desired);
long mvx_xsave(interpose::Address area, std::uint64_t features);
long mvx_xrstor(interpose::Address area, std::uint64_t features);
}

namespace interpose {

// NULL is common enough to be worth refusing without a fault.
inline bool copy_from_program(void* to, Address from, std::size_t size) {
  return (from != 0 || size == 0) && !is_guarded(from, size, false) &&
         __builtin_expect(mvx_copy(address_of(to), from, size), 0) == 0;
}

inline bool copy_to_program(Address to, const void* from, std::size_t size) {
  return (to != 0 || size == 0) && !is_guarded(to, size, true) &&
         __builtin_expect(mvx_copy(to, address_of(from), size), 0) == 0;
}

template <typename T>
std::optional<T> load(Address from) {
  T value;
  if (!copy_from_program(&value, from, sizeof value)) return std::nullopt;
  return value;
}

template <typename T>
bool store(Address to, const T& value) {
  return copy_to_program(to, &value, sizeof value);
}

// Copies up to the first page that cannot be read, and returns how much that was.
inline std::size_t copy_readable_part(void* to, Address from, std::size_t size) {
  if (copy_from_program(to, from, size)) [[likely]] {
    return size;
  }
  for (std::size_t done = 0;;) {
    const std::size_t step = std::min(size - done, kPageSize - (from + done) % kPageSize);
    if (step == 0 || !copy_from_program(static_cast<char*>(to) + done, from + done, step)) {
      return done;
    }
    done += step;
  }
}

// The length without the NUL, or `limit` if there is none before that.
inline std::optional<std::size_t> string_length(Address text, std::size_t limit) {
  const long length = text == 0 || is_guarded(text, 1, false) ? -1 : mvx_string_length(text, limit);
  if (length < 0) return std::nullopt;
  return length;
}

// Copies a string with its NUL. Returns its length, -EFAULT or -ENAMETOOLONG.
inline long copy_string(std::span<char> to, Address from) {
  const std::optional<std::size_t> length = string_length(from, to.size());
  if (length == to.size()) return -ENAMETOOLONG;
  if (!length || !copy_from_program(to.data(), from, *length)) return -EFAULT;
  to[*length] = '\0';
  return static_cast<long>(*length);
}

}  // namespace interpose

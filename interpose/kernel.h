// System calls and addresses, for code that has no libc.
#pragma once

#include <sys/resource.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace interpose {

// A place in the program's memory. It may be anything, so it is not a pointer: it is read and
// written through program_memory.h.
using Address = std::uint64_t;

inline constexpr std::size_t kPageSize = 4096;
inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;
inline constexpr std::size_t kGiB = 1024 * kMiB;
inline constexpr std::size_t kHugePageSize = 2 * kMiB;
inline constexpr Address kAddressLimit = (Address{1} << 47) - kPageSize;

constexpr Address align_down(Address address, std::size_t unit = kPageSize) {
  return address & ~(unit - 1);
}
constexpr Address align_up(Address address, std::size_t unit = kPageSize) {
  return align_down(address + unit - 1, unit);
}

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

struct Range {
  Address start = 0;
  Address end = 0;

  constexpr std::size_t size() const { return end - start; }
  constexpr bool contains(Address address) const { return start <= address && address < end; }
  constexpr bool contains(Range other) const { return start <= other.start && other.end <= end; }
  constexpr bool overlaps(Range other) const { return start < other.end && other.start < end; }
  constexpr bool operator==(const Range&) const = default;
};

// The pages that hold any of these bytes.
constexpr Range pages_of(Address start, std::size_t size) {
  return {align_down(start), align_up(start + size)};
}

constexpr bool failed(long result) { return result < 0 && result >= -4095; }

template <typename T>
long to_register(T value) {
  if constexpr (std::is_null_pointer_v<T>) {
    return 0;
  } else if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<long>(value);
  } else {
    return static_cast<long>(value);
  }
}

// Set once a thread has a seccomp filter. It says whether the kernel would let the caller make a
// call. One that it would not fails here with EPERM, since the filter may kill for it.
using CallCheck = bool (*)(long number, const std::array<std::uint64_t, 6>& arguments);
inline constinit CallCheck may_call = nullptr;

// Makes a real system call, whatever a filter may say.
[[gnu::noinline]] inline long unchecked_call(long number,
                                             const std::array<std::uint64_t, 6>& arguments) {
  register std::uint64_t r10 asm("r10") = arguments[3];
  register std::uint64_t r8 asm("r8") = arguments[4];
  register std::uint64_t r9 asm("r9") = arguments[5];
  asm volatile("syscall"
               : "+a"(number)
               : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

[[gnu::noinline]] inline long checked_call(long number,
                                           const std::array<std::uint64_t, 6>& arguments) {
  if (may_call != nullptr && !may_call(number, arguments)) return -EPERM;
  return unchecked_call(number, arguments);
}

// Makes a real system call. Returns its result or a negated errno.
template <typename... Arguments>
long sys(long number, Arguments... arguments) {
  return checked_call(number, {static_cast<std::uint64_t>(to_register(arguments))...});
}

// A filter may allow only one of the two calls that do this.
inline long set_own_limit(int resource, const rlimit& limit) {
  const long result = sys(SYS_setrlimit, resource, &limit);
  return result == -EPERM ? sys(SYS_prlimit64, 0, resource, &limit, nullptr) : result;
}

// Closes a descriptor of the monitor's when it goes out of scope.
class ScopedDescriptor {
 public:
  // Takes a system call's result, which may be an error.
  explicit ScopedDescriptor(long result) : value_(static_cast<int>(result)) {}
  ScopedDescriptor(const ScopedDescriptor&) = delete;
  ScopedDescriptor& operator=(const ScopedDescriptor&) = delete;
  ~ScopedDescriptor() {
    if (valid()) sys(SYS_close, value_);
  }

  bool valid() const { return value_ >= 0; }
  int get() const { return value_; }
  int release() {
    const int value = value_;
    value_ = -EBADF;
    return value;
  }

 private:
  int value_;
};

}  // namespace interpose

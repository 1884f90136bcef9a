// Sleeping on a word that other processes may share, without libc.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>

#include <atomic>
#include <climits>
#include <cstdint>
#include <ctime>

namespace ringbuf {

using Nanoseconds = std::int64_t;
inline constexpr Nanoseconds kMicrosecond = 1'000;
inline constexpr Nanoseconds kMillisecond = 1'000'000;
inline constexpr Nanoseconds kSecond = 1'000'000'000;
inline constexpr Nanoseconds kForever = -1;

namespace detail {

inline long call(long number, long a, long b, long c = 0, long d = 0, long e = 0, long f = 0) {
  register long r10 asm("r10") = d;
  register long r8 asm("r8") = e;
  register long r9 asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

}  // namespace detail

// Sleeps while the 32 bits at `word` equal `expected`. Returns 0 or a negated errno.
inline long futex_wait(const void* word, std::uint32_t expected, Nanoseconds limit = kForever) {
  const timespec timeout{limit / kSecond, limit % kSecond};
  return detail::call(SYS_futex, reinterpret_cast<long>(word), FUTEX_WAIT, expected,
                      limit == kForever ? 0 : reinterpret_cast<long>(&timeout));
}

// Returns how many sleepers were woken.
inline long futex_wake(const void* word, int count = INT_MAX) {
  return detail::call(SYS_futex, reinterpret_cast<long>(word), FUTEX_WAKE, count);
}

inline bool futex_has_sleepers(const void* word) {
  const auto address = reinterpret_cast<long>(word);
  return detail::call(SYS_futex, address, FUTEX_REQUEUE, 0, 1, address) > 0;
}

// Waiting and waking for sleepers that share a word. Only those with one of the waker's bits are
// woken. `deadline` is on the clock of monotonic_now().
inline long futex_wait_for_bits(const void* word, std::uint32_t expected, std::uint32_t bits,
                                Nanoseconds deadline = kForever) {
  const timespec time{deadline / kSecond, deadline % kSecond};
  return detail::call(SYS_futex, reinterpret_cast<long>(word), FUTEX_WAIT_BITSET, expected,
                      deadline == kForever ? 0 : reinterpret_cast<long>(&time), 0, bits);
}

inline long futex_wake_bits(const void* word, std::uint32_t bits, int count = INT_MAX) {
  return detail::call(SYS_futex, reinterpret_cast<long>(word), FUTEX_WAKE_BITSET, count, 0, 0,
                      bits);
}

// Asks the kernel, since the vDSO reads the time-stamp counter, which may be set to trap.
inline Nanoseconds monotonic_now() {
  timespec now{};
  detail::call(SYS_clock_gettime, CLOCK_MONOTONIC, reinterpret_cast<long>(&now));
  return now.tv_sec * kSecond + now.tv_nsec;
}

}  // namespace ringbuf

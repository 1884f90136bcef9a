// Shaping the code that every call runs through.
//
// A system call leaves the instruction cache and the branch predictor cold, so a leader pays for
// each jump that it takes, and most for each return. So mvx_enter() has all that it calls
// inlined, and is laid out for a leader that records. These say what stays out of that straight
// line. A follower makes no system calls, and jumps cost it little.
#pragma once

#include <utility>

namespace variants {

// GCC forgets these where the result is negated before it is branched on.
[[gnu::always_inline]] constexpr bool seldom(bool condition) {
  return __builtin_expect(static_cast<long>(condition), 0) != 0;
}

[[gnu::always_inline]] constexpr bool mostly(bool condition) {
  return __builtin_expect(static_cast<long>(condition), 1) != 0;
}

// These take one branch where `&&` and `||` take two.
[[gnu::always_inline]] constexpr bool both(bool a, bool b) { return (int{a} & int{b}) != 0; }
[[gnu::always_inline]] constexpr bool either(bool a, bool b) { return (int{a} | int{b}) != 0; }

// Calls the function without inlining it.
template <auto kFunction, typename... Arguments>
[[gnu::noinline]] decltype(auto) apart(Arguments&&... arguments) {
  return kFunction(std::forward<Arguments>(arguments)...);
}

}  // namespace variants

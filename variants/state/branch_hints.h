// Shaping the code that every call runs through.
//
// A system call leaves the instruction cache and the branch predictor cold, so a leader pays for
// each jump that it takes, and most for each return. The pipeline therefore has all that it calls
// inlined into one straight line. These say what is to stay out of that line.
#pragma once

namespace variants {

// GCC forgets these where the result is negated before it is branched on.
[[gnu::always_inline]] constexpr bool unlikely(bool condition) {
  return __builtin_expect_with_probability(static_cast<long>(condition), 0, 0.99) != 0;
}
[[gnu::always_inline]] constexpr bool likely(bool condition) {
  return __builtin_expect_with_probability(static_cast<long>(condition), 1, 0.99) != 0;
}

template <auto kFunction>
struct NotInlined;

template <typename Result, typename... Parameters, Result (*kFunction)(Parameters...)>
struct NotInlined<kFunction> {
  [[gnu::noinline]] static Result call(Parameters... arguments) { return kFunction(arguments...); }
};

// The same function, but one that is never inlined.
template <auto kFunction>
inline constexpr auto& out_of_line = NotInlined<kFunction>::call;

}  // namespace variants

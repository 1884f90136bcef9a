// What the measured programs share: each repeats one step and prints the nanoseconds that it took.
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace mvx::bench {

// Ends the program with errno's message unless `ok`: a step that fails is fast for the wrong
// reason.
inline void Require(bool ok, const char* what) {
  if (ok) return;
  std::perror(what);
  std::_Exit(1);
}

using Seconds = std::chrono::duration<double>;

inline Seconds ParseSeconds(const char* text) { return Seconds(std::strtod(text, nullptr)); }

// Prints the time of one `step`, divided by the `operations` that it consists of.
template <typename Step>
void PrintTimeOf(Seconds duration, Step step, int operations = 1) {
  using Clock = std::chrono::steady_clock;
  using Nanoseconds = std::chrono::duration<double, std::nano>;
  // Long enough that reading the clock between batches does not show.
  constexpr std::chrono::milliseconds kBatchTime{5};

  int64_t batch = 1;
  const auto run_batch = [&]() -> Nanoseconds {
    const Clock::time_point start = Clock::now();
    for (int64_t i = 0; i < batch; ++i) step();
    return Clock::now() - start;
  };
  // Not counted: the first call traps and rewrites its site.
  run_batch();

  Nanoseconds elapsed{};
  double steps = 0;
  do {
    const Nanoseconds taken = run_batch();
    elapsed += taken;
    steps += batch;
    if (taken < kBatchTime) batch *= 2;
  } while (elapsed < duration);
  std::printf("%f\n", elapsed.count() / steps / operations);
}

}  // namespace mvx::bench

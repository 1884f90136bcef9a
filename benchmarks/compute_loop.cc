// Computes without calls beside something else, and prints a time in nanoseconds.
//
// Usage: compute_loop SECONDS thread|process|signal|table
//
// With the first three it is the longest that a sleep of 10 ms, or a timer's signal, has been late.
// With `table`, two processes read a shared table and now and then add to a shared counter, and it
// is the time for one read.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <string_view>
#include <thread>

#include "benchmarks/timed_loop.h"

namespace mvx::bench {
namespace {

using Clock = std::chrono::steady_clock;
using Nanoseconds = std::chrono::duration<double, std::nano>;

constexpr std::chrono::microseconds kSleep{10'000};
constexpr int kReadsPerUpdate = 1'000'000;

struct Shared {
  std::atomic<bool> is_over;
  std::atomic<std::uint64_t> counter;
  std::array<std::uint32_t, 1 << 16> table;
};
Shared* shared = nullptr;

std::uint32_t ReadTable(std::uint32_t state) {
  return state * 1664525 + 1013904223 + shared->table[state >> 16];
}

std::uint32_t ComputeUntilOver() {
  std::uint32_t state = 1;
  while (!shared->is_over.load(std::memory_order_relaxed)) state = ReadTable(state);
  return state;
}

Nanoseconds LongestDelay(Seconds duration, auto wait) {
  Nanoseconds longest{};
  for (const Clock::time_point start = Clock::now(); Clock::now() - start < duration;) {
    const Clock::time_point before = Clock::now();
    wait();
    longest = std::max<Nanoseconds>(longest, Clock::now() - before - kSleep);
  }
  return longest;
}

Nanoseconds SleepRepeatedly(Seconds duration) {
  const Nanoseconds longest = LongestDelay(duration, [] { std::this_thread::sleep_for(kSleep); });
  shared->is_over = true;
  return longest;
}

Nanoseconds AwaitSignals(Seconds duration) {
  Require(std::signal(SIGALRM, [](int) { shared->is_over = true; }) != SIG_ERR, "signal");
  return LongestDelay(duration, [] {
    shared->is_over = false;
    ualarm(kSleep.count(), 0);
    shared->counter += ComputeUntilOver();
  });
}

Nanoseconds BesideChild(auto in_child, auto in_parent) {
  const pid_t child = fork();
  Require(child >= 0, "fork");
  if (child == 0) {
    in_child();
    std::_Exit(0);
  }
  const Nanoseconds result = in_parent();
  int status = 0;
  Require(waitpid(child, &status, 0) == child && status == 0, "waitpid");
  return result;
}

// The amount of work is fixed, since looking at the clock would be a call.
Nanoseconds ShareTable(Seconds duration) {
  const int updates = static_cast<int>(duration.count() * 250) + 1;
  const auto work = [updates] {
    std::uint32_t state = 1;
    for (int update = 0; update < updates; ++update) {
      for (int read = 0; read < kReadsPerUpdate; ++read) state = ReadTable(state);
      shared->counter += state;
    }
    return Nanoseconds{};
  };
  const Clock::time_point start = Clock::now();
  BesideChild(work, work);
  return Nanoseconds(Clock::now() - start) / updates / kReadsPerUpdate;
}

Nanoseconds Measure(Seconds duration, std::string_view kind) {
  const auto compute = [] { shared->counter += ComputeUntilOver(); };
  if (kind == "table") return ShareTable(duration);
  if (kind == "signal") return AwaitSignals(duration);
  if (kind == "process") return BesideChild(compute, [&] { return SleepRepeatedly(duration); });
  const std::jthread neighbour(compute);
  return SleepRepeatedly(duration);
}

}  // namespace
}  // namespace mvx::bench

int main(int argc, char** argv) {
  using namespace mvx::bench;
  const std::string_view kind = argc == 3 ? argv[2] : "";
  if (kind != "thread" && kind != "process" && kind != "signal" && kind != "table") {
    std::fputs("usage: compute_loop SECONDS thread|process|signal|table\n", stderr);
    return 2;
  }
  void* memory =
      mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Require(memory != MAP_FAILED, "mmap");
  shared = new (memory) Shared{};
  std::printf("%f\n", Measure(ParseSeconds(argv[1]), kind).count());
  return 0;
}

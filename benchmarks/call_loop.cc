// Repeats one system call for a while and prints the nanoseconds that each took.
// Usage: call_loop CALL SECONDS

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

using Clock = std::chrono::steady_clock;

// Large enough that reading the clock between batches does not show.
constexpr int kBatch = 10'000;

template <typename Call>
double NanosecondsPerCall(std::chrono::seconds duration, Call call) {
  const auto run_batch = [&] {
    for (int i = 0; i < kBatch; ++i) call();
  };
  // Not timed: the first call traps and rewrites its site.
  run_batch();

  const Clock::time_point start = Clock::now();
  std::chrono::duration<double, std::nano> elapsed{};
  double calls = 0;
  do {
    run_batch();
    calls += kBatch;
    elapsed = Clock::now() - start;
  } while (elapsed < duration);
  return elapsed.count() / calls;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: call_loop CALL SECONDS\n", stderr);
    return 2;
  }
  const std::string_view call = argv[1];
  const std::chrono::seconds duration(std::atoi(argv[2]));

  if (call == "getppid") {
    std::printf("%f\n", NanosecondsPerCall(duration, [] { getppid(); }));
    return 0;
  }
  std::fprintf(stderr, "call_loop: unknown call: %s\n", argv[1]);
  return 2;
}

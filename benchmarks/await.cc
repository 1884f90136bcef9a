#include "benchmarks/await.h"

#include <csignal>
#include <stdexcept>
#include <thread>

namespace mvx::bench {
namespace {

constexpr std::chrono::milliseconds kPollInterval{50};

volatile std::sig_atomic_t interrupted = 0;

}  // namespace

void UnwindOnInterrupt() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    std::signal(signal, [](int) { interrupted = 1; });
  }
}

bool Await(std::chrono::milliseconds limit, const std::function<bool()>& done) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (interrupted == 0) {
    if (done()) return true;
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(kPollInterval);
  }
  throw std::runtime_error("interrupted");
}

}  // namespace mvx::bench

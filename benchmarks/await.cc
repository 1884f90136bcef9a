#include "benchmarks/await.h"

#include <csignal>
#include <stdexcept>
#include <thread>

namespace mvx::bench {
namespace {

constexpr std::chrono::milliseconds kPollInterval{20};

volatile std::sig_atomic_t interrupted = 0;

}  // namespace

void UnwindOnInterrupt() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    std::signal(signal, [](int) { interrupted = 1; });
  }
}

void ThrowIfInterrupted() {
  if (interrupted != 0) throw std::runtime_error("interrupted");
}

bool Await(std::chrono::milliseconds limit, const std::function<bool()>& done) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  for (;;) {
    ThrowIfInterrupted();
    if (done()) return true;
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(kPollInterval);
  }
}

}  // namespace mvx::bench

// The unwinder finds its way out of a handler, to take a backtrace or to throw an exception.
#include <execinfo.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "tests/programs/support/io.h"
#include "tests/programs/support/signals.h"

namespace {

void* expected_caller;
volatile int* volatile null_pointer;

HANDLER(TraceAndThrow) {
  std::array<void*, 64> frames{};
  const auto end = frames.begin() + backtrace(frames.data(), frames.size());
  CHECK(std::find(frames.begin(), end, expected_caller) != end);
  throw std::runtime_error(signal == SIGSEGV ? "a fault" : "a blocking call");
}

struct Witness {
  ~Witness() { Say("unwound"); }
};

[[gnu::noinline]] void Fault() {
  expected_caller = __builtin_return_address(0);
  const Witness witness;
  *null_pointer = 1;
}

// Raised while blocked, the signal is sure to arrive inside sigsuspend, through which glibc lets
// exceptions pass.
[[gnu::noinline]] void Block() {
  expected_caller = __builtin_return_address(0);
  const Witness witness;
  ChangeMask(SIG_BLOCK, SIGUSR1);
  CHECK(raise(SIGUSR1) == 0);
  const sigset_t others = Only(SIGUSR2);
  sigsuspend(&others);
}

}  // namespace

int main() {
  Handle(SIGSEGV, TraceAndThrow, SA_NODEFER);
  Handle(SIGUSR1, TraceAndThrow, SA_NODEFER);
  for (int round = 0; round < kRounds; ++round) {
    for (auto* const interrupted : {Fault, Block}) {
      try {
        interrupted();
        return 1;
      } catch (const std::runtime_error& error) {
        Say("caught from %s", error.what());
      }
    }
  }
  return 0;
}

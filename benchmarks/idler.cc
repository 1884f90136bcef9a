// Works for a moment, prints a line once it and its threads are idle, and stays so until a signal.
// Usage: idler THREADS

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <latch>
#include <thread>

#include "benchmarks/timed_loop.h"

namespace {

using mvx::bench::Require;

// Buffers count as resident only once they have been used, as they have in any long run.
void FillBuffers() {
  const int zeros = open("/dev/zero", O_RDONLY);
  Require(zeros >= 0, "/dev/zero");
  std::array<char, 4096> page{};
  for (int i = 0; i < 4096; ++i) Require(read(zeros, page.data(), page.size()) > 0, "read");
  close(zeros);
}

[[noreturn]] void Idle() {
  for (;;) pause();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: idler THREADS\n", stderr);
    return 2;
  }
  FillBuffers();
  const int threads = static_cast<int>(std::strtol(argv[1], nullptr, 10));
  std::latch started(threads);
  for (int i = 0; i < threads; ++i) {
    std::thread([&] {
      started.count_down();
      Idle();
    }).detach();
  }
  started.wait();
  std::puts("idle");
  std::fflush(stdout);
  Idle();
}

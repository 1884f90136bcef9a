// Repeats one operation for a while and prints the nanoseconds that each took.
// Usage: call_loop SECONDS getppid|read|write|open-close|clock_gettime|rdtsc
//        call_loop SECONDS spawn COMMAND...
//        call_loop SECONDS ping-pong FIFO_OUT FIFO_IN

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <x86intrin.h>

#include <array>
#include <ctime>
#include <string_view>

#include "benchmarks/timed_loop.h"

namespace mvx::bench {
namespace {

constexpr ssize_t kBlockBytes = 512;

int Open(const char* path, int flags) {
  const int file = open(path, flags);
  Require(file >= 0, path);
  return file;
}

void Spawn(char** command) {
  const pid_t child = fork();
  Require(child >= 0, "fork");
  if (child == 0) {
    execvp(command[0], command);
    Require(false, command[0]);
  }
  int status = 0;
  Require(waitpid(child, &status, 0) == child, "waitpid");
  if (status != 0) {
    std::fprintf(stderr, "%s failed with wait status %#x\n", command[0], status);
    std::_Exit(1);
  }
}

// Returns false if there is no such operation.
bool Run(Seconds duration, std::string_view operation, int count, char** arguments) {
  std::array<char, kBlockBytes> block{};
  if (operation == "getppid") {
    PrintTimeOf(duration, [] { getppid(); });
  } else if (operation == "read") {
    const int file = Open("/dev/zero", O_RDONLY);
    PrintTimeOf(duration,
                [&] { Require(read(file, block.data(), kBlockBytes) == kBlockBytes, "read"); });
  } else if (operation == "write") {
    const int file = Open("/dev/null", O_WRONLY);
    PrintTimeOf(duration,
                [&] { Require(write(file, block.data(), kBlockBytes) == kBlockBytes, "write"); });
  } else if (operation == "open-close") {
    PrintTimeOf(duration, [] { close(Open("/dev/null", O_RDONLY)); });
  } else if (operation == "clock_gettime") {
    timespec now{};
    PrintTimeOf(duration, [&] { clock_gettime(CLOCK_MONOTONIC, &now); });
  } else if (operation == "rdtsc") {
    [[maybe_unused]] volatile uint64_t ticks = 0;
    PrintTimeOf(duration, [&] { ticks = __rdtsc(); });
  } else if (operation == "spawn" && count > 0) {
    PrintTimeOf(duration, [&] { Spawn(arguments); });
  } else if (operation == "ping-pong" && count == 2) {
    const int out = Open(arguments[0], O_WRONLY);
    const int in = Open(arguments[1], O_RDONLY);
    PrintTimeOf(duration, [&] {
      Require(write(out, block.data(), 1) == 1 && read(in, block.data(), 1) == 1, "ping-pong");
    });
  } else {
    return false;
  }
  return true;
}

}  // namespace
}  // namespace mvx::bench

int main(int argc, char** argv) {
  if (argc >= 3 &&
      mvx::bench::Run(mvx::bench::ParseSeconds(argv[1]), argv[2], argc - 3, argv + 3)) {
    return 0;
  }
  std::fputs("usage: call_loop SECONDS OPERATION [ARGUMENT...]\n", stderr);
  return 2;
}

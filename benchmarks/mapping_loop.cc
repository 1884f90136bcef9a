// Makes many small mappings, frees every other one and maps larger ones past the holes. It prints
// the nanoseconds for each call, which should not depend on their number.
//
// Usage: mapping_loop SECONDS COUNT
#include <sys/mman.h>

#include <vector>

#include "benchmarks/timed_loop.h"

namespace {

constexpr std::size_t kPageSize = 4096;

void* Map(std::size_t size, int protection) {
  void* start = mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mvx::bench::Require(start != MAP_FAILED, "mmap");
  return start;
}

void Unmap(void* start, std::size_t size) {
  mvx::bench::Require(munmap(start, size) == 0, "munmap");
}

}  // namespace

int main(int argc, char** argv) {
  using namespace mvx::bench;
  const int count = argc == 3 ? static_cast<int>(std::strtol(argv[2], nullptr, 10)) / 2 * 2 : 0;
  if (count < 2) {
    std::fputs("usage: mapping_loop SECONDS COUNT\n", stderr);
    return 2;
  }
  std::vector<void*> starts(count);
  const auto round = [&] {
    // Neighbours differ in their protection, so that the kernel does not merge them.
    for (int i = 0; i < count; ++i) starts[i] = Map(kPageSize, i % 2 == 0 ? PROT_READ : PROT_NONE);
    for (int i = 0; i < count; i += 2) Unmap(starts[i], kPageSize);
    for (int i = 0; i < count; i += 2) starts[i] = Map(2 * kPageSize, PROT_READ);
    for (int i = 0; i < count; ++i) Unmap(starts[i], i % 2 == 0 ? 2 * kPageSize : kPageSize);
  };
  PrintTimeOf(ParseSeconds(argv[1]), round, 3 * count);
  return 0;
}

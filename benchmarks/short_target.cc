// Stands for a fuzzer's target: it reads a file, computes and prints the result.
//
// Usage: short_target STEPS FILE
#include <cstdint>
#include <cstdio>
#include <cstdlib>

int main(int argc, char** argv) {
  std::FILE* file = argc == 3 ? std::fopen(argv[2], "r") : nullptr;
  if (file == nullptr) return 2;
  std::uint64_t state = std::fgetc(file);
  for (long left = std::strtol(argv[1], nullptr, 10); left > 0; --left) {
    state = state * 6364136223846793005 + 1;
    asm volatile("" : "+r"(state));
  }
  std::printf("%lu\n", state);
  return std::fclose(file);
}

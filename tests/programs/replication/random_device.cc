// std::random_device, which prefers RDSEED and RDRAND to any call, agrees between variants.
#include <algorithm>
#include <array>
#include <functional>
#include <random>

#include "tests/programs/support/io.h"

int main() {
  std::random_device device;
  std::array<unsigned, 16> values{};
  std::generate(values.begin(), values.end(), std::ref(device));
  CHECK(std::count(values.begin(), values.end(), values[0]) < 3);
  CompareBetweenVariants(values.data(), sizeof values);
  Say("drew %zu values", values.size());
  return 0;
}

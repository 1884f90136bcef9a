#include "tests/harness/text.h"

#include <stdexcept>

namespace mvx::test {

int64_t NumberAfter(const std::string& text, std::string_view label) {
  const size_t start = text.find(label);
  if (start == std::string::npos) {
    throw std::runtime_error("no '" + std::string(label) + "' in:\n" + text);
  }
  return std::stoll(text.substr(start + label.size()));
}

std::string NumbersUpTo(int last) {
  std::string lines;
  for (int number = 1; number <= last; ++number) lines += std::to_string(number) + "\n";
  return lines;
}

}  // namespace mvx::test

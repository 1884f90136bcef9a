#include "mvx/triage/minimizer.h"

#include <catch2/catch.hpp>
#include <random>

namespace mvx::triage {
namespace {

bool never() { return false; }

TEST_CASE("an input shrinks to the bytes that its bug needs, wherever they are") {
  std::mt19937 random(GENERATE(range(1, 50)));
  std::string input(random() % 3000, '.');
  for (const char needed : {'c', 'b', 'a'})
    input.insert(random() % (std::min(input.find_first_not_of('.'), input.size()) + 1), 1, needed);
  const auto has_all = [](const std::string& text) {
    return text.find('c', text.find('b', text.find('a'))) != std::string::npos;
  };
  CHECK(minimize(input, has_all, never) == "abc");
}

TEST_CASE("a bug that needs no input gives an empty one") {
  CHECK(minimize("abc", [](const std::string&) { return true; }, never).empty());
}

TEST_CASE("a search that is stopped gives an input that still shows the bug") {
  int tries = 0;
  const std::string result = minimize(
      std::string(1000, 'x'), [&](const std::string& text) { return ++tries, text.size() >= 100; },
      [&] { return tries >= 12; });
  CHECK(tries == 12);
  CHECK((result.size() >= 100 && result.size() < 1000));
}

}  // namespace
}  // namespace mvx::triage

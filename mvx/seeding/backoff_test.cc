#include "mvx/seeding/backoff.h"

#include <catch2/catch.hpp>

namespace mvx {
namespace {

using namespace std::chrono_literals;

TEST_CASE("a follower that has lasted is replaced at once, however often") {
  Backoff backoff;
  for (int i = 0; i < 1000; ++i) REQUIRE(backoff.after_loss(1s) == 0s);
}

TEST_CASE("a flood slows replacements down, first a little and then much") {
  Backoff backoff;
  Duration delay{};
  for (int i = 0; i < 100; ++i) delay = backoff.after_loss(1ms);
  CHECK(delay > 500ms);
  CHECK(delay < 1s);
  for (int i = 0; i < 100; ++i) delay = backoff.after_loss(1ms);
  CHECK(delay == 60s);
  CHECK(backoff.after_loss(1s) == 0s);
}

TEST_CASE("failures double the delay until a follower has lasted") {
  Backoff backoff;
  const Duration first = backoff.after_failure();
  CHECK(backoff.after_failure(10s) == 2 * first);
  for (int i = 0; i < 100; ++i) REQUIRE(backoff.after_failure() <= 60s);
  CHECK(backoff.after_failure(1h) == first);
}

}  // namespace
}  // namespace mvx

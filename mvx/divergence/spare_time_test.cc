#include "mvx/divergence/spare_time.h"

#include <catch2/catch.hpp>

namespace mvx {
namespace {

using namespace std::chrono_literals;

class Watched {
 public:
  bool step(std::uint64_t leader_calls, std::uint64_t follower_calls, Duration held_up = {}) {
    now_.leader_calls += leader_calls;
    now_.follower_calls = std::min(now_.follower_calls + follower_calls, now_.leader_calls);
    now_.held_up = held_up;
    return rule_.observe(now_);
  }
  bool busy_step(Duration held_up = {}) { return step(50'000, 1'000'000, held_up); }
  int steps_until_spare_time() {
    int steps = 1;
    while (!busy_step()) ++steps;
    return steps;
  }

 private:
  SpareTimeRule rule_;
  Observation now_{.elapsed = 200ms};
};

TEST_CASE("only a busy leader's follower runs in spare time") {
  Watched run;
  CHECK_FALSE(run.step(10, 10));
  CHECK(run.busy_step());
  CHECK_FALSE(run.step(10, 10));
  CHECK(run.busy_step());
}

TEST_CASE("a follower that falls behind in spare time gets its share back") {
  Watched run;
  CHECK(run.step(5000, 4000));
  CHECK_FALSE(run.step(5000, 0));
}

TEST_CASE("spare time is tried less often each time that it holds the leader up") {
  Watched run;
  CHECK(run.busy_step(1ms));
  for (const int steps : {5, 10, 20, 40, 80, 160, 300, 300}) {
    CHECK_FALSE(run.busy_step(100ms));
    CHECK(run.steps_until_spare_time() == steps);
  }
}

}  // namespace
}  // namespace mvx

#include "mvx/divergence/stall_rule.h"

#include <catch2/catch.hpp>

namespace mvx {
namespace {

using namespace std::chrono_literals;
constexpr Duration kStep = 200ms;

struct Phase {
  Duration length{};
  Duration held_up{};  // This and the rest are per step.
  int leader_calls = 0;
  int follower_calls = 0;
  Duration leader_cpu{};
  Duration follower_cpu{};
  bool stopped = false;
};

// The largest debt along the way.
Duration debt_over(std::initializer_list<Phase> phases) {
  StallRule rule;
  Observation now{.elapsed = kStep};
  Duration largest{};
  for (const Phase& phase : phases) {
    for (Duration time{}; time < phase.length; time += kStep) {
      now.held_up = phase.held_up;
      now.leader_calls += phase.leader_calls;
      now.follower_calls += phase.follower_calls;
      now.leader_cpu += phase.leader_cpu;
      now.follower_user_cpu = phase.follower_cpu;
      now.stopped = phase.stopped;
      now.runnable = phase.follower_cpu != 0s;
      largest = std::max(largest, rule.observe(now));
    }
  }
  return largest;
}

constexpr Phase kBusyHour{1h, 0s, 100, 100, kStep, 50ms};
constexpr Phase kStopped{2s, kStep, 0, 0, 0s, 0s, true};

TEST_CASE("a healthy follower on a crowded machine owes nothing") {
  CHECK(debt_over({{1h, 180ms, 100, 100, 20ms, 20ms}}) == 0s);
}

TEST_CASE("a follower may take its time over a long computation that the leader made too") {
  CHECK(debt_over({{30s, 0s, 0, 0, kStep, 1ms},
                   {kStep, 0s, 1000, 0, 1ms, 1ms},
                   {40s, kStep, 0, 0, 0s, kStep}}) == 0s);
}

TEST_CASE("a follower that spins gets no credit for work that it has long finished") {
  CHECK(debt_over({kBusyHour, {7s, kStep, 0, 0, 0s, kStep}}) > 5s);
}

TEST_CASE("a much slower follower cannot throttle the leader for ever") {
  CHECK(debt_over({{10s, 180ms, 100, 100, 20ms, kStep}}) > 5s);
}

TEST_CASE("a follower that sleeps without progress is charged") {
  CHECK(debt_over({{6s, kStep}}) == 6s);
}

TEST_CASE("stops add up, unless they are far apart") {
  constexpr Phase kMoment{1s, 0s, 100, 100, kStep, 50ms};
  CHECK(debt_over({kStopped, kMoment, kStopped, kMoment, kStopped}) > 5s);
  CHECK(debt_over({kStopped, kBusyHour, kStopped, kBusyHour, kStopped}) == 2s);
}

TEST_CASE("a stopped follower that holds nothing up owes nothing") {
  CHECK(debt_over({{1h, 0s, 1, 0, 0s, 0s, true}}) == 0s);
}

}  // namespace
}  // namespace mvx

#include "mvx/seeding/backoff.h"

#include <algorithm>

namespace mvx {
namespace {

using namespace std::chrono_literals;

constexpr Duration kShortLife = 500ms;
constexpr Duration kLongLife = 60s;
constexpr Duration kFirstDelay = 50ms;
constexpr Duration kLongestDelay = 60s;

constexpr unsigned kFreeShortLives = 3;
// A burst of requests that each cost a follower is still watched about once a second. Only after
// this many is it taken for a program that cannot be followed.
constexpr unsigned kLongestBurst = 128;
constexpr unsigned kDoublingsInBurst = 4;

Duration doubled(unsigned times) {
  return std::min(kFirstDelay * (1U << std::min(times, 16U)), kLongestDelay);
}

}  // namespace

Duration Backoff::after_loss(Duration life) {
  failures_ = 0;
  short_lives_ = life < kShortLife ? short_lives_ + 1 : 0;
  if (short_lives_ <= kFreeShortLives) return {};
  return doubled(std::min(short_lives_ - kFreeShortLives - 1, kDoublingsInBurst) +
                 (short_lives_ - std::min(short_lives_, kLongestBurst)));
}

Duration Backoff::after_failure(Duration life) {
  if (life >= kLongLife) failures_ = 0;
  return doubled(failures_++);
}

}  // namespace mvx

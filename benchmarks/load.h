#pragma once

namespace mvx::bench {

// Every client keeps this many connections open, with one request under way on each.
inline constexpr int kConnections = 64;

// What a client saw.
struct Load {
  // All that the server answered, with any that warmed it up.
  double requests = 0;
  double per_second = 0;
  double p99_microseconds = 0;
};

}  // namespace mvx::bench

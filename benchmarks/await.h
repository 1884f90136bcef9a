#pragma once

#include <chrono>
#include <functional>

namespace mvx::bench {

// How much longer than planned a step may take before it counts as hung.
inline constexpr std::chrono::seconds kGrace{20};

// Makes SIGINT, SIGTERM and SIGHUP throw from Await, so that destructors stop the servers and
// remove their files.
void UnwindOnInterrupt();

// For a loop that does not go through Await.
void ThrowIfInterrupted();

// Returns whether `done` came true within `limit`. Polls rarely enough not to disturb a run.
bool Await(std::chrono::milliseconds limit, const std::function<bool()>& done);

}  // namespace mvx::bench

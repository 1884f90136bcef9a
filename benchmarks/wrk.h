#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "benchmarks/load.h"

namespace mvx::bench {

// Requests /index.html from `port` on 127.0.0.1 over keep-alive connections.
Load RunWrk(const std::string& scheme, uint16_t port, std::chrono::seconds duration);

// The figures in wrk's output. Throws NoResult if any request failed.
Load ParseWrkOutput(const std::string& output);

}  // namespace mvx::bench

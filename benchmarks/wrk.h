#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace mvx::bench {

// Requests /index.html from `port` on 127.0.0.1 over keep-alive connections. Returns the requests
// per second.
double RunWrk(uint16_t port, std::chrono::seconds duration);

// The requests per second in wrk's output. Throws NoResult if any request failed.
double ParseWrkOutput(const std::string& output);

}  // namespace mvx::bench

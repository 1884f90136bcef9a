#pragma once

#include <chrono>
#include <cstdint>

#include "benchmarks/load.h"
#include "benchmarks/protocols.h"

namespace mvx::bench {

// Loads `port` on 127.0.0.1 from this thread. A connection's next request follows its last reply.
Load RunClosedLoop(Protocol protocol, uint16_t port, std::chrono::seconds duration);

}  // namespace mvx::bench

#pragma once

#include <cstdint>

#include "benchmarks/process.h"

namespace mvx::bench {

// A TCP port on 127.0.0.1 that nothing uses at this moment.
uint16_t FreePort();

// Returns once `port` on 127.0.0.1 takes connections. Throws NoResult if `server` never gets there.
void AwaitListening(const Process& server, uint16_t port);

}  // namespace mvx::bench

// TCP ports on 127.0.0.1, for tests of servers.
#pragma once

#include "tests/harness/process.h"

namespace mvx::test {

// A port that nothing was using a moment ago.
int FreePort();

// Waits until `port` accepts connections. Fails if `server` ends first.
void AwaitListening(Process& server, int port);

}  // namespace mvx::test

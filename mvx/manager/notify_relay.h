// A service manager trusts what is sent to NOTIFY_SOCKET only from the process that it has started,
// unless it is told otherwise. So the program sends to mvx. What its first process says goes on
// from the process that was started, and what any other says from one that was not.
#pragma once

#include "mvx/supervisor/supervisor.h"

namespace mvx {

// `front` is the connection to that of front.h, or -1. This has to come before the programs are
// found.
void add_notify_relay(Supervisor& supervisor, int front);

}  // namespace mvx

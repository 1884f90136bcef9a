// --detach. The process that was started stays in **front**, in place of the program's first
// process, and its child becomes the coordinator. The front passes signals on, and ends as that
// process does. If others of the program's are left then, the coordinator goes on in the
// background.
#pragma once

#include "mvx/supervisor/supervisor.h"

namespace mvx {

// Returns in the child only, with a connection to the front. The front sends each Notification that
// comes over it to the service manager, until one tells it to end.
int split_off_front();

void add_detaching(Supervisor& supervisor, int front);

}  // namespace mvx

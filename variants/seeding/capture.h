// Writing the image of one of the leader's processes.
//
// A fork freezes its private memory, and the child writes that while the process goes on. Only what
// a fork does not freeze is written in the pause. Where the process may not fork, all of it is.
//
//   ImageHeader   unread bytes of pipes   early pages   state   mappings   threads   pages
#pragma once

#include "variants/state/replica.h"

namespace variants {

// For one of its threads, while all are parked. If this fails, the image gets no header.
void capture_process(Replica& replica);

}  // namespace variants

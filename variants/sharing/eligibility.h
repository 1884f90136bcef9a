// When a process can do without most of its shared memory.
#pragma once

#include "variants/engine/call.h"

namespace variants {

// Whether a leader's process can run without the turn, behind protections.
bool can_run_detached(const Replica& replica);

// Whether the kernel or the monitor may use or change shared memory for the call. It errs towards
// true, since the kernel fails a call that meets a protected page.
bool may_use_shared_memory(const Call& call);

}  // namespace variants

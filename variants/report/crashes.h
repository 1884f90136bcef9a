// Telling a crash from the other ways in which a program gets a signal.
#pragma once

#include "variants/engine/call.h"

namespace variants {

// The signal, if the call sends its own thread or process one that is meant to end it. Otherwise 0.
int crash_raised_by(const Call& call);

// Whether the process dies of such a signal.
bool is_fatal(const Thread& thread, int signal);

}  // namespace variants

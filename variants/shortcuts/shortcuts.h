// The short way through the monitor, for the calls that programs make all the time.
//
// A system call leaves the caches and the branch predictor cold, so what a call costs is how much
// code it runs through. A shortcut is compiled for one role and one row of the table, and deals
// with the plain case only. Its rules:
//
// - It writes and reads the same record as the long way in call.h, so each variant may take either
//   way for any call.
// - It turns a call down before it has changed anything, and the long way starts from the top.
// - It never reports. A follower that finds a difference turns the call down.
#pragma once

#include "variants/replica.h"

namespace variants {

// For a thread that has come from a rewritten call site. Returns only if it turns the call down.
void try_shortcut(Replica& replica);

}  // namespace variants

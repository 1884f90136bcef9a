// An instruction's access to a trapped mirror (memory/outside_stores.h).
//
// It faults in all variants. The leader sends the page if that has changed. Each variant then opens
// the page and runs the one instruction, and the record follows:
//
// - A load has seen the page as it was sent, unless the bytes have changed in that moment. Then the
//   followers take what it has left in the leader's registers.
// - A store is compared at once. An outsider may have stored there again by the time that the
//   leader looks, so bytes that differ count only if the value that was stored does too.
#pragma once

#include "variants/engine/call.h"
#include "variants/engine/stages.h"

namespace variants {

// For the real signal handler. Returns whether the fault is such an access.
bool note_trapped_fault(Address address, int access);
// Whether a follower is about to make a store of which it has no record. A leader that has died may
// have made it.
bool awaits_trapped_store();

// From such a fault to the end of its instruction.
inline constinit bool is_in_trapped_access = false;

struct TrappedAccessHooks {
  static void on(stage::Event& at, auto& replica) {
    if (unlikely(is_in_trapped_access)) at.is_done = handle_event(replica);
  }

 private:
  [[gnu::noinline]] static bool handle_event(Replica& replica);
};

}  // namespace variants

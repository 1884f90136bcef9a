// Keeping a process out of the rings of another that has more privileges, and out of its own past.
//
// Each process has a file for its own rings. A child gives up its parent's before it runs any of
// the program's code, so no judgement is needed of which process may read what.
#pragma once

#include "variants/call.h"

namespace variants {

// For the leader, before it makes a process. Returns the child's file, or -1 if it gets none.
int make_rings_for_child(const Replica& parent, std::uint32_t slot);
// For a new process, in all variants. `made` is what that has returned in the leader.
void leave_parents_rings(const Replica& child, int made);

// The descriptor of the file with the thread's live ring.
int file_of_rings(const Replica& replica);

// Before a call that gives privileges up for good. The program may have erased what
// it has read with them, so the same is done to its rings, once the followers have read those.
[[gnu::noinline]] void prepare_for_fewer_privileges(Call& call);

}  // namespace variants

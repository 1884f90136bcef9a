// A follower's search for the exact point at which the leader's thread was pre-empted.
//
// It sets a breakpoint at the site, and wherever that fires it compares the registers and the
// digests. If all agree, it has arrived. If only a few differ, either it is early, or they hold
// something that is derived from an address and will never agree. So it starts an undo log and
// **looks ahead**. If no better visit comes in the time that the leader can have taken, it goes
// back to the best one.
//
// A condition of the breakpoint may be derived from an address too, and then it never fires. Where
// layouts differ, the log starts with the search, which is made again with other conditions.
#pragma once

#include "variants/state/replica.h"

namespace variants {

// For the Point and Digests frames.
void note_point_frame(const Frame& frame);

// Before the thread runs the code that ends in `preemption`.
void start_search(Replica& replica, const protocol::Preemption& preemption);

inline constinit const Replica* searching_thread = nullptr;

enum class SearchStep : std::uint8_t {
  kGoesOn,   // The event was the search's own.
  kArrived,  // So it was, and the thread is at the point.
  kGaveUp,   // So it was, and the thread is somewhere past the point.
  kOverran,  // The event is the program's, and comes after the point.
};
// For each event of the searching thread. With any result but kGoesOn, the search is over.
SearchStep continue_search(Replica& replica);

}  // namespace variants

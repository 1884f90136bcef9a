// A follower's way through its ring. It passes and awaits the turn wherever the leader did, and if
// the leader's thread is gone, so is this one.
#pragma once

#include "variants/state/replica.h"

namespace variants {

[[gnu::noinline]] const Frame& await_frame(Replica& replica);
// The same for a thread that must not end with the leader's. It gets null in that case.
const Frame* await_frame_or_end(Replica& replica);

// Waits for the next frame that is about the thread's call or event, and leaves it in place.
inline const Frame& next_frame(Replica& replica) {
  using namespace frames;
  const Frame& frame = replica.reader.upcoming();
  return unlikely(frame.is<Filler, Yield, Turn, Note, Stores, View, Point, Digests, Fill, Cached,
                           Access, Trap>())
             ? await_frame(replica)
             : frame;
}

template <typename... Kinds>
bool next_is(Replica& replica) {
  return next_frame(replica).is<Kinds...>();
}

// Pops frames up to one of these kinds.
template <typename... Kinds>
void skip_to(Replica& replica) {
  while (!next_is<Kinds...>(replica)) replica.reader.pop();
}

// The next frame in the ring but for notes, without waiting. Null if there is none yet.
const Frame* peek_frame(Replica& replica);

// The same between two records, but for the frames that a follower needs before it runs the
// program's code. Those go to the hooks of stage::Passing.
const Frame* peek_record(Replica& replica);
// Waits until that has a frame, or the leader has stopped.
void await_record(Replica& replica);

// Pops an End. Returns whether the turn ends with it.
[[gnu::noinline]] bool pop_end(Replica& replica);

// Under lockstep the other side answers within microseconds, which is less than it takes to sleep
// and be woken. So each side first polls, and offers its core meanwhile, in case they share one.
template <typename IsDone>
bool poll_briefly(IsDone is_done) {
  constexpr int kRounds = 64;
  for (int round = 0; round < kRounds; ++round) {
    if (is_done()) return true;
    sys(SYS_sched_yield);
  }
  return false;
}

}  // namespace variants

// Following a leader of another build. Such a follower's calls need not be the leader's
// one for one. call_classes.h says how far they may differ.
#pragma once

#include "variants/engine/call.h"

namespace variants {

// Handles a system call from start to end.
void follow_other_build(Call& call);

// Finds the leader's record for an event that is no system call. Returns false if there is none.
bool match_event(Call& call);

// Whether the follower has done all that the leader has, and no more.
protocol::RefusalReason find_refusal_reason(Replica& replica);
// Whether it has overtaken calls of the leader's in a phase, and has yet to make them.
bool has_unmatched_calls(const Replica& replica);
// For one that has come to lead after a crash: sends what it has written and the leader had not.
void flush_own_output();
// Forgets what only one of the builds has written so far.
void forget_pending_output();
void forget_streams();

}  // namespace variants

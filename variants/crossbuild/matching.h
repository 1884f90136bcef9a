// The ways in which a cross-build follower's call goes on once a search is over.
#pragma once

#include "variants/crossbuild/backlog.h"
#include "variants/crossbuild/search.h"
#include "variants/engine/call.h"
#include "variants/engine/mismatch.h"
#include "variants/protocol/messages.h"

namespace variants {

// Announces the call against a record. A divergence only makes it return false.
bool agrees(Call& call, const Record& record);
// Does not return if the divergence has come in such a trial.
void end_trial(const Call& call, const Mismatch& mismatch);
// Lets a call that agrees with the record go on with the rest of that.
void take(Call& call, Place place);
// The same, up to the end of the call.
void run_with_leader(Call& call, Place place);

// Ends a call that has not taken a record.
void finish(Call& call, long result);

// Whether the search has ended at the place where the leader crashes. Nothing is then made up for
// the follower, since it is about to be able to make the real call.
inline bool leader_crashes(const Call& call) {
  return (call.leaders_detail & protocol::kCrash) != 0;
}

// Lets the call end with the signals that are due, unless it comes before they are unblocked.
void prepare_end(Call& call, bool even_if_blocked);

// Adds what the coordinator needs in order to suggest a rule.
void describe_for_rules(const Call& call, protocol::Divergence& divergence);

}  // namespace variants

// What a follower of another build does without the leader. None of it has any effect on the world.
#pragma once

#include <optional>

#include "variants/engine/call.h"

namespace variants {

// For a call of the class kOwn.
long run_own(Call& call);

// Whether the call is on a private descriptor, and reaches no further.
bool is_on_private_descriptor(const Call& call);
long run_on_private_descriptor(Call& call);

// For a probe that the leader has not made. Nothing if only the leader could know.
std::optional<long> probe_privately(Call& call);

// For openat: a file of the follower's own. If `copies`, it is the same one each time, and starts
// with what the real one has the first time.
long open_stand_in(Call& call, bool copies);

// For a call that makes a descriptor or a pair of them.
long make_private_object(Call& call);

// For a call that only the follower makes. Without a result that is an error, one that makes a
// descriptor gets a private one.
long answer_alone(Call& call, std::optional<long> result);

}  // namespace variants

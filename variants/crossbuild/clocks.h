// The clocks of a follower of another build. It lags, so its time is the leader's: each reading
// gets the next one that the leader took of that clock, by whichever call, or else the last.
#pragma once

#include "variants/crossbuild/backlog.h"
#include "variants/engine/call.h"

namespace variants {

bool read_same_clock(const protocol::Entry& one, const protocol::Entry& other);

// Takes the time from a whole record.
void note_time(const Record& record);

// `record` is the leader's for this reading, if there is one.
long tell_time(Call& call, const Record* record);

}  // namespace variants

// The features that make a run or a replay write sightings in place of reports.
#pragma once

#include "mvx/divergence/divergences.h"

namespace mvx::triage {

// `log` is for the sightings. Once the leader has been started, mvx's own lines go to `notes`.
void add_observer(Supervisor& supervisor, Divergences& divergences, int log, int notes);

// Ends a run whose leader has had `limit`, after finding out where that hangs.
void add_time_limit(Supervisor& supervisor, int log, Duration limit);

}  // namespace mvx::triage

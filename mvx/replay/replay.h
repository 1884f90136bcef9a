// `mvx replay`, in which a recording takes the place of variant 0.
#pragma once

#include "mvx/divergence/divergences.h"
#include "mvx/recording/reader.h"

namespace mvx {

// This gives the run the recorded settings and program, so it comes before find_programs().
void add_replay(Supervisor& supervisor, Divergences& divergences, recording::Reader reader);

}  // namespace mvx

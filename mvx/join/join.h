// `mvx join`: adds a follower to a live run, by way of the run's recording.
#pragma once

#include "mvx/control/commands.h"
#include "mvx/recorder/recorder.h"

namespace mvx {

// `recorder` is null if the run is not recorded, and each join is then refused.
void add_join(Supervisor& supervisor, Commands& commands, recording::Recorder* recorder);

}  // namespace mvx

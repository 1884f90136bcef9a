// `mvx join`: adds a follower to a live run, by way of its recording or of a snapshot.
#pragma once

#include "mvx/control/commands.h"
#include "mvx/recorder/recorder.h"
#include "mvx/seeding/seeder.h"

namespace mvx {

// `recorder` is null if the run is not recorded.
void add_join(Supervisor& supervisor, Commands& commands, Seeder& seeder,
              recording::Recorder* recorder);

}  // namespace mvx

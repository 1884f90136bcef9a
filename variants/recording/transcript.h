// What a recorded program writes to the stdout and stderr that it was started with. The leader adds
// it to its ring as notes, so that a replay can print it, in order, without knowing any call.
#pragma once

#include "variants/engine/stages.h"

namespace variants {

struct TranscriptHooks {
  // What splice moves could not be added, so the program is made to fall back on write.
  static void on(stage::Performing& at, Call& call);
  static void on(stage::Completed& at, Call& call);
};

}  // namespace variants

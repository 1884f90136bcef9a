// A reader of a recording that does not crash where the recorded leader did. That is a divergence,
// unless a follower has taken over there: then the reader goes on as that one has.
#pragma once

#include "variants/engine/stages.h"
#include "variants/report/divergence.h"

namespace variants {

struct RecordedTakeoverHooks {
  static bool sees_every_call(const Replica&) { return false; }

  // It does not return if the recording has a handover at this place.
  static void on(stage::Reporting& at, const Call& call);
};

}  // namespace variants

// What reports need from each call, and the last word on a divergence.
#pragma once

#include "variants/engine/stages.h"
#include "variants/report/divergence.h"
#include "variants/report/history.h"

namespace variants {

struct HistoryHooks {
  static void on(stage::Returning& at, AnyCall auto& call) {
    if (call.follows() && likely(call.announced)) note_call(call, at.returned);
  }
};

// It comes after all other features, since its hook does not return.
struct ReportHooks {
  static bool sees_every_call(const Replica&) { return false; }

  static void on(stage::Diverged& at, const Call& call) { report_divergence(call, at.mismatch); }
};

}  // namespace variants

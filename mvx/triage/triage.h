// `mvx triage`: from a fuzzer's corpus to a ranked list of bugs.
#pragma once

#include "mvx/triage/runner.h"

namespace mvx::triage {

// Returns mvx's exit status.
int run_triage(const Options& options, const Session& session);

}  // namespace mvx::triage

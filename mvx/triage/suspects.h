// From a run's sightings to the worst thing that has happened in it.
#pragma once

#include "mvx/triage/bug.h"
#include "mvx/triage/runner.h"

namespace mvx::triage {

struct Suspect {
  Side& side() { return is_leaders ? analysis.leader : analysis.follower; }
  // Whether the variants differ. A crash that they share and a hang are findings without that.
  bool is_divergence() const { return finding.variant != 0; }

  Finding finding;
  Analysis analysis;
  Bug bug;
  bool is_leaders;
};

// Returns nothing for a run that is clean.
std::optional<Suspect> worst_suspect(const Observation& observation);

}  // namespace mvx::triage

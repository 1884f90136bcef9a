// An operator's steps in a run with `--on-divergence continue`.
#pragma once

#include <string>
#include <vector>

#include "tests/harness/mvx_run.h"

namespace mvx::test {

// The differences of a variant that no rule covers, once it has been through all so far.
std::vector<Json> UncoveredDifferences(MvxRun& run, size_t variant = 1);

// What `mvx rules --suggest` prints for them.
std::string SuggestRules(const Scratch& scratch, MvxRun& run);

// Switches on the suggested rules that are commented out.
std::string WithConsent(const std::string& rules);

void ApplyRules(const Scratch& scratch, const std::string& rules);

}  // namespace mvx::test

// The rule that would cover a divergence. For data, mvx/suggest/ works that out.
#pragma once

#include <string>
#include <vector>

#include "mvx/report/finding.h"

namespace mvx {

struct SuggestedRule {
  std::string text;          // TOML, or empty if no rule would cover it.
  bool is_harmless = false;  // It is for calls that have no effect outside the program.
};

SuggestedRule suggest_rule(const Finding& finding);

// Rules are written for the first build as the leader, so this may swap the sides.
protocol::Divergence as_for_rules(protocol::Divergence divergence);

// Those that the finding has, or else the one in its excerpts.
std::vector<suggest::Sample> samples_of(const Finding& finding);

}  // namespace mvx

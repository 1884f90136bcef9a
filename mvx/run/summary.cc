#include "mvx/run/summary.h"

#include <algorithm>

#include "mvx/json.h"

namespace mvx {
namespace {

constexpr int kFormat = 1;
constexpr const char* kStateNames[] = {"running", "exited", "crashed", "diverged", "dropped"};

}  // namespace

std::string to_json(const Summary& summary) {
  const std::uint64_t leader_calls =
      std::ranges::find(summary.variants, true, &VariantSummary::leads)->totals.progress;
  Json variants = Json::array();
  for (const VariantSummary& variant : summary.variants) {
    variants.push_back({{"id", variants.size()},
                        {"role", variant.leads ? "leader" : "follower"},
                        {"state", kStateNames[static_cast<int>(variant.state)]},
                        {"pids", variant.pids},
                        {"calls", variant.totals.calls},
                        {"slow_calls", variant.totals.slow_calls},
                        {"lag", leader_calls - std::min(leader_calls, variant.totals.progress)},
                        {"bytes_compared", variant.totals.bytes_compared},
                        {"bytes_ignored", variant.totals.bytes_ignored},
                        {"rule_hits", variant.rule_hits},
                        {"control", variant.is_control},
                        {"warnings", variant.warnings},
                        {"joining", variant.is_joining},
                        {"confined", variant.is_confined}});
    if (!variant.join_failure.empty()) variants.back()["join_failure"] = variant.join_failure;
  }
  Json json = {{"format", kFormat},
               {"name", summary.name},
               {"divergences", summary.divergences},
               {"variants", variants},
               {"not_diversified", summary.not_diversified}};
  if (summary.injections)
    json.update({{"injections", summary.injections->count}, {"seed", summary.injections->seed}});
  return to_text(json);
}

}  // namespace mvx

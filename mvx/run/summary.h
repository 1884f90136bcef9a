// The state of a run, as the summary file and `mvx status --json` give it.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "mvx/run/shared_arena.h"

namespace mvx {

enum class VariantState { kRunning, kExited, kCrashed, kDiverged, kDropped };

struct VariantSummary {
  bool leads = false;
  VariantState state = VariantState::kRunning;
  std::vector<pid_t> pids;
  Totals totals;
  bool is_control = false;
  std::map<std::string, std::uint64_t> rule_hits;
  std::set<std::string> warnings;
  bool is_joining = false;
  std::string join_failure;
  bool is_confined = false;
};

struct Summary {
  std::string name;
  unsigned divergences = 0;
  std::vector<VariantSummary> variants;
  // What has the same addresses in all variants.
  std::set<std::string> not_diversified;
  struct Injections {
    std::uint64_t count;
    std::uint64_t seed;
  };
  std::optional<Injections> injections{};
};

std::string to_json(const Summary& summary);

}  // namespace mvx

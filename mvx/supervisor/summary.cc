#include "mvx/supervisor/summary.h"

#include <sys/wait.h>

#include "mvx/base/json.h"

namespace mvx {
namespace {

constexpr int kFormat = 1;
constexpr const char* kStateNames[] = {"running", "exited", "crashed", "diverged", "dropped"};

double to_seconds(ringbuf::Nanoseconds time) {
  const ringbuf::Nanoseconds microseconds = time / ringbuf::kMicrosecond;
  return static_cast<double>(microseconds) / 1e6;
}

// Any variant may have led, but only one that could is believed.
ringbuf::Nanoseconds total_turn_wait(const Supervisor& supervisor) {
  std::uint64_t sum = 0;
  for (unsigned id = 0; id < supervisor.variants.size(); ++id) {
    if (id == supervisor.leader() || !supervisor.arena.settings().confined)
      sum += supervisor.arena.totals(id).turn_wait;
  }
  return static_cast<ringbuf::Nanoseconds>(sum);
}

Json describe_variant(const Supervisor& supervisor, unsigned id) {
  const SharedArena& arena = supervisor.arena;
  const Variant& variant = supervisor.variants[id];
  const std::vector<pid_t> pids = supervisor.processes.pids(id);
  const Totals totals = arena.totals(id);
  const VariantState state = !pids.empty() ? VariantState::kRunning
                             : WIFSIGNALED(supervisor.first_status().value_or(0))
                                 ? VariantState::kCrashed
                                 : VariantState::kExited;
  const unsigned copies = supervisor.options.copies();
  const bool is_control =
      id != 0 && variant.number < copies && supervisor.first_builds.size() > copies;
  std::map<std::string, std::uint64_t> rule_hits;
  for (std::size_t i = 0; i < supervisor.rules.names.size(); ++i) {
    const std::uint64_t hits = arena.header(id).rule_hits[i];
    if (hits != 0 || (id != 0 && !is_control)) rule_hits[supervisor.rules.names[i]] = hits;
  }
  Json json = {{"id", variant.number},
               {"role", id == supervisor.leader() ? "leader" : "follower"},
               {"state", kStateNames[static_cast<int>(variant.end_state.value_or(state))]},
               {"build", variant.build.name()},
               {"pids", pids},
               {"calls", totals.calls},
               {"slow_calls", totals.slow_calls},
               {"lag", arena.lag_of(id)},
               {"bytes_compared", totals.bytes_compared},
               {"bytes_ignored", totals.bytes_ignored},
               {"rule_hits", rule_hits},
               {"control", is_control},
               {"warnings", Json::array()},
               {"joining", variant.is_joining || variant.is_seeding},
               {"restarts", variant.restarts},
               {"confined", id != supervisor.leader() && arena.settings().confined}};
  supervisor.notify(&Feature::describe_variant, id, json);
  return json;
}

}  // namespace

// The keys that every summary has are all listed here, which fixes their order. Features set the
// values of theirs, and may add others.
std::string summarise(const Supervisor& supervisor) {
  std::map<unsigned, unsigned> ids;  // By number.
  for (unsigned id = 0; id < supervisor.variants.size(); ++id) {
    if (!supervisor.variants[id].is_replaced) ids[supervisor.variants[id].number] = id;
  }
  Json json = {{"format", kFormat},
               {"name", ""},
               {"divergences", 0},
               {"last_divergence", nullptr},
               {"held_seconds", to_seconds(supervisor.arena.run().followers.held)},
               {"turn_wait_seconds", to_seconds(total_turn_wait(supervisor))},
               {"variants", Json::array()},
               {"isolated", supervisor.arena.settings().isolation != protocol::Isolation::kOff},
               {"layouts", Json::object()},
               {"not_diversified", Json::array()},
               {"refused", Json::object()}};
  for (const auto& [number, id] : ids) json["variants"].push_back(describe_variant(supervisor, id));
  supervisor.notify(&Feature::describe_run, json);
  return to_text(json);
}

}  // namespace mvx

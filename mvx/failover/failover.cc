// Decides when the leader changes, and which follower succeeds it. The Promoter then does the work.
#include "mvx/failover/failover.h"

#include <fmt/format.h>

#include "mvx/failover/promoter.h"
#include "mvx/failover/refusal.h"

namespace mvx {
namespace {

class Failover : public Feature {
 public:
  Failover(Supervisor& supervisor, Divergences& divergences, Commands& commands)
      : Feature(supervisor), divergences_(divergences), promoter_(supervisor.add<Promoter>()) {
    divergences.on_survivor = std::bind_front(&Failover::add_survivor, this);
    commands.add("promote", [this, &commands](const Json& request, Json& /*answer*/) {
      const unsigned id = commands.follower_in(request);
      const Variant& variant = supervisor_.variants[id];
      if (!variant.follows_live()) throw Error("variant {} is still joining", variant.number);
      if (!arena_.settings().failover) throw Error("the run was started without --failover on");
      if (const std::string objection = supervisor_.objection_to(id);
          !objection.empty() && arena_.run().descents[id].is_seeded)
        throw Error(objection);
      change_leader({.successor = id, .is_rehearsal = request.at("check")});
    });
  }

 private:
  // A follower that has got past the place where the leader's thread in `slot` has crashed.
  struct Survivor {
    std::uint32_t slot;
    Finding finding;
  };

  bool add_survivor(const Finding& finding, std::uint32_t slot) {
    if (arena_.settings().confined || options_.stops_on_divergence() ||
        supervisor_.variants[finding.variant].is_joining || !arena_.ring(slot).is_crashing)
      return false;
    survivors_.emplace(finding.variant, Survivor{slot, finding});
    // A command may be running the event loop, and this feature's turn may have passed by its end.
    supervisor_.wake_within({});
    return true;
  }

  Promoter::Outcome change_leader(const Promoter::Plan& plan) {
    const unsigned predecessor = supervisor_.leader();
    const Variant& successor = supervisor_.variants[plan.successor];
    Promoter::Outcome outcome = promoter_.hand_over(plan);
    if (plan.is_rehearsal) return outcome;
    if (processes_.find(successor.first_pid)) supervisor_.first_leader = plan.successor;
    if (arena_.run().handover.after_crash)
      supervisor_.end_variant(predecessor, VariantState::kCrashed);
    for (const unsigned id : outcome.crashed_too)
      supervisor_.end_variant(id, VariantState::kCrashed);
    for (const unsigned id : outcome.left_behind)
      supervisor_.end_variant(id, VariantState::kDropped);
    supervisor_.notify(&Feature::after_promotion);
    return outcome;
  }

  // After a crash, only a follower that has not crashed there too can take over.
  std::vector<unsigned> candidates() const {
    std::vector<unsigned> ids;
    for (unsigned id = 0; id < supervisor_.variants.size(); ++id) {
      const Variant& variant = supervisor_.variants[id];
      if (id != supervisor_.leader() && variant.follows_live() &&
          (survivors_.empty() || survivors_.contains(id)))
        ids.push_back(id);
    }
    // Trying one that is known to be barred would only lengthen the pause.
    std::ranges::sort(ids, {}, [this](unsigned id) {
      return std::pair(!supervisor_.objection_to(id).empty(), supervisor_.variants[id].number);
    });
    return ids;
  }

  // What is known to bar the follower without pausing the program, as a rehearsal would.
  std::string known_bar(unsigned id) const {
    if (std::string objection = supervisor_.objection_to(id); !objection.empty()) return objection;
    for (const unsigned variant : {supervisor_.leader(), id}) {
      for (const pid_t pid : processes_.pids(variant)) {
        const protocol::Blocker blocker =
            arena_.slot(variant, processes_.find(pid)->slot).known_blocker;
        if (blocker.refusal_reason != protocol::RefusalReason::kNone)
          return refusal_for(blocker.refusal_reason, supervisor_.variants[id].number, blocker.call)
              .what();
      }
    }
    return {};
  }

  void describe_run(Json& run) const override {
    const bool is_enabled = arena_.settings().failover;
    Json& failover = run["failover"] = {{"enabled", is_enabled}, {"ready", false}};
    std::string reason =
        !is_enabled ? "the run was started without --failover on" : "there is no follower";
    for (const unsigned id : is_enabled ? candidates() : std::vector<unsigned>{}) {
      reason = processes_.pids(id).empty() ? "the program has ended" : known_bar(id);
      if (!reason.empty()) continue;
      failover["ready"] = true;
      failover["successor"] = supervisor_.variants[id].number;
      return;
    }
    failover["reason"] = reason;
  }

  void after_events() override {
    if (!survivors_.empty() || promoter_.has_killed_processes()) take_over();
  }

  void take_over() {
    const unsigned predecessor = supervisor_.leader();
    const bool has_crashed = !survivors_.empty();
    Finding finding{predecessor, divergence_without_calls(protocol::DivergenceKind::kCrash), {}};
    std::string cause = "the leader was killed";
    std::string refusals;
    for (const unsigned id : candidates()) {
      const unsigned number = supervisor_.variants[id].number;
      Promoter::Plan plan{.successor = id};
      if (has_crashed) {
        plan.crashed_slot = survivors_.at(id).slot;
        finding = survivors_.at(id).finding;
        cause = "the leader " + action_of(finding.divergence.leader);
      }
      try {
        const std::vector<std::string> cut_off = change_leader(plan).calls_cut_off;
        finding.variant = predecessor;
        finding.reason = fmt::format("{}, and variant {} has taken over", cause, number);
        if (!cut_off.empty()) {
          finding.reason += fmt::format("; the connection of each call in doubt was shut down: {}",
                                        fmt::join(cut_off, ", "));
        }
        survivors_.clear();
        return divergences_.report(std::move(finding));
      } catch (const Refusal& refusal) {
        refusals += fmt::format("; variant {} cannot take over: {}", number, refusal.what());
      }
    }
    finding.reason = cause + refusals;
    if (!has_crashed) divergences_.report(finding);
    promoter_.release_killed_processes();
    for (auto& [id, survivor] : std::exchange(survivors_, {})) {
      survivor.finding.reason = finding.reason;
      divergences_.diverge(VariantState::kDiverged, std::move(survivor.finding));
    }
  }

  Divergences& divergences_;
  Promoter& promoter_;
  std::map<unsigned, Survivor> survivors_;
};

}  // namespace

void add_failover(Supervisor& supervisor, Divergences& divergences, Commands& commands) {
  if (supervisor.arena.settings().failover) {
    add_contexts(supervisor);
    add_placeholders(supervisor);
  }
  supervisor.add<Failover>(divergences, commands);
}

}  // namespace mvx

// The coordinator's decisions on who leads: the requests of other mvx commands, and takeovers.
#include <fmt/format.h>

#include <cstring>

#include "mvx/coordinator.h"
#include "mvx/json.h"
#include "mvx/refusal.h"

namespace mvx {

void Coordinator::on_request(ControlServer::Request request) {
  if (request.body["command"] == "status") return request.answer(to_json(summarise()));
  requests_.push_back(std::move(request));
}

void Coordinator::serve_requests() {
  for (; !requests_.empty(); requests_.pop_front()) {
    Json answer = Json::object();
    try {
      serve(requests_.front().body);
    } catch (const std::exception& error) {
      answer["error"] = error.what();
    }
    requests_.front().answer(to_text(answer));
  }
}

void Coordinator::serve(const Json& request) {
  const std::string command = request.at("command");
  if (command == "kill") {
    const std::vector<pid_t> pids = processes_.pids(leader());
    if (pids.empty()) throw Error("the program has ended");
    const int signal = request.at("signal");
    if (signal == SIGKILL) arena_.ring(processes_.find(pids.front())->slot).doomed = true;
    return processes_.send_signal(pids.front(), signal);
  }
  const unsigned variant = request.at("variant");
  if (variant >= variants_.size())
    throw Error(
        fmt::format("there is no variant {}; the last is {}", variant, variants_.size() - 1));
  if (variant == leader()) throw Error(fmt::format("variant {} is the leader", variant));
  if (const auto fate = variants_[variant].fate) {
    throw Error(fmt::format("variant {} {}", variant,
                            *fate == VariantState::kDropped   ? "has been dropped"
                            : *fate == VariantState::kCrashed ? "has crashed"
                                                              : "has diverged"));
  }
  if (command == "drop") {
    end_variant(variant, VariantState::kDropped);
    while (!processes_.pids(variant).empty()) loop_.run_once(std::chrono::seconds(1));
    return;
  }
  if (!arena_.run().failover) throw Error("the run was started without --failover on");
  change_leader({.heir = variant, .is_rehearsal = request.at("check")});
}

Succession::Outcome Coordinator::change_leader(const Succession::Plan& plan) {
  const unsigned predecessor = leader();
  const Succession::Outcome outcome = succession_.hand_over(plan);
  if (plan.is_rehearsal) return outcome;
  if (processes_.find(variants_[plan.heir].first_pid)) first_leader_ = plan.heir;
  if (arena_.run().handover.after_crash) end_variant(predecessor, VariantState::kCrashed);
  for (const unsigned variant : outcome.crashed_too) end_variant(variant, VariantState::kCrashed);
  for (const unsigned variant : outcome.left_behind) end_variant(variant, VariantState::kDropped);
  for (Variant& variant : variants_) variant.stall_watch.restart();
  return outcome;
}

// A copy of the leader's own build is the safer heir, unless that has crashed.
std::vector<unsigned> Coordinator::candidates_for_takeover() const {
  std::vector<unsigned> candidates;
  for (unsigned id = 0; id < variants_.size(); ++id) {
    if (id != leader() && !variants_[id].fate && (survivors_.empty() || survivors_.contains(id)))
      candidates.push_back(id);
  }
  return candidates;
}

void Coordinator::take_over() {
  const unsigned predecessor = leader();
  const bool has_crashed = !survivors_.empty();
  std::string refusals;
  for (const unsigned heir : candidates_for_takeover()) {
    const protocol::Message* evidence = has_crashed ? &survivors_.at(heir) : nullptr;
    const protocol::Divergence divergence =
        has_crashed ? evidence->divergence
                    : divergence_without_calls(protocol::DivergenceKind::kCrash);
    try {
      const Succession::Outcome outcome = change_leader(
          {.heir = heir,
           .crashed_slot = has_crashed ? std::optional(evidence->slot) : std::nullopt});
      std::string reason =
          fmt::format("the leader {}, and variant {} has taken over",
                      has_crashed ? action_of(divergence.leader) : "was killed", heir);
      if (!outcome.calls_cut_off.empty()) {
        reason += fmt::format("; the connection of each call in doubt was shut down: {}",
                              fmt::join(outcome.calls_cut_off, ", "));
      }
      survivors_.clear();
      return report(predecessor, heir, divergence, reason);
    } catch (const Refusal& refusal) {
      refusals += fmt::format("; variant {} cannot take over: {}", heir, refusal.what());
    }
  }
  if (!has_crashed)
    report(predecessor, predecessor, divergence_without_calls(protocol::DivergenceKind::kCrash),
           "the leader was killed" + refusals);
  succession_.release_killed_processes();
  for (const auto& [variant, evidence] : std::exchange(survivors_, {})) {
    diverge(variant, VariantState::kDiverged, evidence.divergence,
            "the leader " + action_of(evidence.divergence.leader) + refusals);
  }
}

}  // namespace mvx

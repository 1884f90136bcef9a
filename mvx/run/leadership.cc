// The coordinator's decisions on who leads: the requests of other mvx commands, and takeovers.
#include <fmt/format.h>

#include <cstring>

#include "mvx/control/join_request.h"
#include "mvx/failover/refusal.h"
#include "mvx/json.h"
#include "mvx/run/coordinator.h"

namespace mvx {

void Coordinator::on_request(ControlServer::Request request) {
  if (request.body["command"] == "status") return request.answer(to_json(summarise()));
  requests_.push_back(std::move(request));
}

void Coordinator::serve_requests() {
  for (; !requests_.empty(); requests_.pop_front()) {
    Json answer;
    try {
      answer = serve(requests_.front().body);
    } catch (const std::exception& error) {
      answer["error"] = error.what();
    }
    requests_.front().answer(to_text(answer));
  }
}

Json Coordinator::serve(const Json& request) {
  const std::string command = request.at("command");
  if (command == "join") return {{"variant", join(JoinRequest::from_json(request))}};
  if (command == "kill") {
    const std::vector<pid_t> pids = processes_.pids(leader());
    if (pids.empty()) throw Error("the program has ended");
    const int signal = request.at("signal");
    if (signal == SIGKILL) arena_.ring(processes_.find(pids.front())->slot).doomed = true;
    processes_.send_signal(pids.front(), signal);
  } else {
    serve_for_follower(request);
  }
  return Json::object();
}

void Coordinator::serve_for_follower(const Json& request) {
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
  if (request.at("command") == "drop") {
    if (is_joining(variant)) give_up_join("it has been dropped");
    end_variant(variant, VariantState::kDropped);
    while (!processes_.pids(variant).empty()) loop_.run_once(std::chrono::seconds(1));
    return;
  }
  if (is_joining(variant)) throw Error(fmt::format("variant {} is still joining", variant));
  if (!arena_.run().failover) throw Error("the run was started without --failover on");
  change_leader({.heir = variant, .is_rehearsal = request.at("check")});
}

Succession::Outcome Coordinator::change_leader(const Succession::Plan& plan) {
  const unsigned predecessor = leader();
  if (variants_[plan.heir].lacks_policy) throw Refusal("the flow policy is not for its build");
  const Succession::Outcome outcome = succession_.hand_over(plan);
  if (plan.is_rehearsal) return outcome;
  if (processes_.find(variants_[plan.heir].first_pid)) first_leader_ = plan.heir;
  if (arena_.run().handover.after_crash) end_variant(predecessor, VariantState::kCrashed);
  for (const unsigned variant : outcome.crashed_too) end_variant(variant, VariantState::kCrashed);
  for (const unsigned variant : outcome.left_behind) end_variant(variant, VariantState::kDropped);
  for (Variant& variant : variants_) variant.stall_watch.restart();
  return outcome;
}

// After a crash, only those that have not had it.
std::vector<unsigned> Coordinator::candidates_for_takeover() const {
  std::vector<unsigned> candidates;
  for (unsigned id = 0; id < variants_.size(); ++id) {
    if (id != leader() && !variants_[id].fate && !is_joining(id) &&
        (survivors_.empty() || survivors_.contains(id)))
      candidates.push_back(id);
  }
  return candidates;
}

void Coordinator::take_over() {
  const unsigned predecessor = leader();
  const bool has_crashed = !survivors_.empty();
  Finding finding{predecessor, divergence_without_calls(protocol::DivergenceKind::kCrash), {}};
  std::string cause = "the leader was killed";
  std::string refusals;
  for (const unsigned heir : candidates_for_takeover()) {
    Succession::Plan plan{.heir = heir};
    if (has_crashed) {
      plan.crashed_slot = survivors_.at(heir).slot;
      finding = survivors_.at(heir).finding;
      cause = "the leader " + action_of(finding.divergence.leader);
    }
    try {
      const std::vector<std::string> cut_off = change_leader(plan).calls_cut_off;
      finding.variant = predecessor;
      finding.reason = fmt::format("{}, and variant {} has taken over", cause, heir);
      if (!cut_off.empty()) {
        finding.reason += fmt::format("; the connection of each call in doubt was shut down: {}",
                                      fmt::join(cut_off, ", "));
      }
      survivors_.clear();
      return report(std::move(finding));
    } catch (const Refusal& refusal) {
      refusals += fmt::format("; variant {} cannot take over: {}", heir, refusal.what());
    }
  }
  finding.reason = cause + refusals;
  if (!has_crashed) report(finding);
  succession_.release_killed_processes();
  for (auto& [variant, survivor] : std::exchange(survivors_, {})) {
    survivor.finding.reason = finding.reason;
    diverge(VariantState::kDiverged, std::move(survivor.finding));
  }
}

}  // namespace mvx

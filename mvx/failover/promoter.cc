#include "mvx/failover/promoter.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "mvx/base/proc.h"
#include "mvx/failover/attributes.h"
#include "mvx/failover/call_in_doubt.h"
#include "mvx/failover/refusal.h"
#include "mvx/report/finding.h"

namespace mvx {
namespace {

using protocol::Phase;
using namespace std::chrono_literals;

constexpr auto kPollPeriod = 100us;
constexpr auto kTimeBetweenAttempts = 20ms;
constexpr auto kTimeBetweenTakeovers = 1ms;

// See Handover::calls_to_pass.
constexpr unsigned kMostCallsToPass = 15;

int size_of_descriptor_table(pid_t pid) {
  return std::strtol(read_status(pid)["FDSize"].c_str(), nullptr, 10);
}

}  // namespace

std::vector<unsigned> Promoter::followers() const {
  std::vector<unsigned> all;
  for (unsigned variant = 0; variant < arena_.geometry().variant_count; ++variant) {
    if (follows(variant)) all.push_back(variant);
  }
  return all;
}

std::vector<std::uint32_t> Promoter::live_slots(unsigned variant) const {
  std::vector<std::uint32_t> slots;
  for (std::uint32_t slot = 0; slot < arena_.slots_used(); ++slot) {
    const protocol::VariantSlot& thread = arena_.slot(variant, slot);
    if (thread.real_tid != 0 &&
        std::ranges::count(killed_, thread.real_pid.load(), &ProcessId::pid) == 0)
      slots.push_back(slot);
  }
  return slots;
}

bool Promoter::await(Clock::time_point deadline, const std::function<bool()>& is_done) {
  while (!is_done()) {
    if (Clock::now() > deadline) return false;
    supervisor_.loop.run_once(kPollPeriod);
  }
  return true;
}

void Promoter::begin(Phase phase) {
  constexpr std::uint32_t kCount = protocol::Handover::kPhaseCount;
  handover().word.store((handover().word / kCount + 1) * kCount + static_cast<std::uint32_t>(phase),
                        std::memory_order_release);
  ringbuf::futex_wake(&handover().word);
}

// Before a thread parks, it may create another in a slot that has been checked already. So the
// slots are checked twice.
bool Promoter::has_done_phase(unsigned variant) const {
  const auto is_done = [&](std::uint32_t slot) {
    return arena_.slot(variant, slot).stage == handover().word;
  };
  if (!std::ranges::all_of(live_slots(variant), is_done)) return false;
  const std::vector<std::uint32_t> slots = live_slots(variant);
  // A process whose last thread has ended is about to be gone.
  const auto has_thread = [&](pid_t pid) {
    return std::ranges::any_of(
        slots, [&](std::uint32_t slot) { return arena_.slot(variant, slot).real_pid == pid; });
  };
  return std::ranges::all_of(slots, is_done) &&
         std::ranges::all_of(processes_.pids(variant), has_thread);
}

void Promoter::resume() {
  process_states_.clear();
  pending_items_.clear();
  leases_.clear();
  for (std::uint32_t slot = 0; slot < arena_.slots_used(); ++slot) {
    if (arena_.ring(slot).head.paused()) arena_.ring(slot).head.unpause();
  }
  begin(Phase::kRunning);
}

void Promoter::collect_process_states(Clock::time_point deadline) {
  const unsigned successor = handover().successor;
  std::map<std::uint32_t, pid_t> groups;
  std::map<std::uint32_t, pid_t> leader_pids;
  first_group_ = 0;
  for (const pid_t pid : processes_.pids(successor)) {
    const std::uint32_t slot = processes_.find(pid)->slot;
    const std::optional<ProcessId> keeper = keeper_of(slot);
    const pid_t leaders = arena_.slot(supervisor_.leader(), slot).real_pid;
    if (!keeper && !processes_.find(leaders))
      throw Refusal("a process of the leader's has just ended", Refusal::Kind::kPassing);
    const pid_t stand_in = processes_.find(leaders) ? leaders : keeper->pid;
    match_process(stand_in, pid);
    leader_pids[slot] = processes_.find(leaders) ? leaders : -1;
    if (first_group_ == 0)
      std::tie(first_group_, first_session_) = std::pair(getpgid(stand_in), getsid(stand_in));
    const pid_t group = getpgid(stand_in);
    groups[slot] = group == first_group_ && group != getpgrp() ? 0 : handover().translate(group);

    process_states_[slot] = {};
    protocol::RingSlot& process = arena_.ring(slot);
    process.descriptor_limit = size_of_descriptor_table(keeper ? keeper->pid : leaders);
    process.acts_as_keeper = !keeper;
    ++process.keeper_orders;
    ringbuf::futex_wake(&process.keeper_orders);
  }
  begin(Phase::kCollect);
  const auto is_whole = [](const auto& entry) { return entry.second.is_whole(); };
  if (!await(deadline, [&] { return std::ranges::all_of(process_states_, is_whole); }))
    throw Refusal("a keeper of the leader's descriptors does not answer");
  const std::map<pid_t, pid_t> successors_ids = match_threads();
  for (auto& [slot, process_state] : process_states_) {
    process_state.check_readiness(handover(), groups[slot], leader_pids[slot], successors_ids);
    for (const int file : process_state.write_locked()) leases_.emplace_back(file);
  }
  check_stray_watches();
}

// Returns the successor's real id for each of the leader's.
std::map<pid_t, pid_t> Promoter::match_threads() const {
  std::map<pid_t, pid_t> ids;
  for (const std::uint32_t slot : live_slots(handover().successor)) {
    const protocol::VariantSlot& leaders = arena_.slot(handover().predecessor, slot);
    const protocol::VariantSlot& successors = arena_.slot(handover().successor, slot);
    // Both have written these numbers themselves, and mvx acts on them with its own privileges.
    const auto is_genuine = [this](const protocol::VariantSlot& thread) {
      return processes_.find(thread.real_pid) && tgkill(thread.real_pid, thread.real_tid, 0) == 0;
    };
    if (!is_genuine(successors)) continue;
    ids[leaders.real_pid] = successors.real_pid;
    ids[leaders.real_tid] = successors.real_tid;
    if (is_genuine(leaders)) match_thread(leaders.real_tid, successors.real_tid);
  }
  return ids;
}

// An epoll set can hold a file that no process has open at that number any more. epoll_ctl cannot
// reach such an entry, so a pointer in its data could not be changed into the successor's.
void Promoter::check_stray_watches() const {
  const std::uint64_t window = arena_.settings().windows[handover().predecessor];
  if (window == arena_.settings().windows[handover().successor]) return;
  std::set<std::pair<int, std::uint64_t>> changeable;
  for (const auto& [slot, process_state] : process_states_) {
    for (const auto& watch : process_state.watches()) changeable.emplace(watch.target, watch.data);
  }
  for (const auto& [slot, process_state] : process_states_) {
    for (const auto& watch : process_state.stray_watches()) {
      if (watch.data - window < protocol::kWindowSize &&
          !changeable.contains({watch.target, watch.data}))
        throw Refusal("an epoll set holds a pointer for a descriptor that has been closed",
                      Refusal::Kind::kPassing);
    }
  }
}

std::vector<int> Promoter::find_connections_in_doubt(const Plan& plan, Outcome& outcome) const {
  std::vector<int> connections;
  for (const std::uint32_t slot : live_slots(plan.successor)) {
    const protocol::VariantSlot& thread = arena_.slot(plan.successor, slot);
    const protocol::Entry call = thread.in_doubt;
    const std::optional<ProcessId> process = processes_.find(thread.real_pid);
    // A thread that has parked knows how far its call has got.
    if (std::exchange(arena_.ring(slot).has_read_nothing, false) || slot == plan.crashed_slot ||
        !process || !arena_.ring(process->slot).was_killed ||
        arena_.ring(slot).progress.is_suspended)
      continue;
    if (const std::optional<int> connection =
            connection_in_doubt(call, process_states_.at(process->slot))) {
      connections.push_back(*connection);
      outcome.calls_cut_off.push_back(fmt::format("{} on descriptor {}", call_name(call.number),
                                                  static_cast<int>(call.arguments[0])));
    }
  }
  return connections;
}

void Promoter::alias_pids(unsigned successor) const {
  protocol::Handover& state = handover();
  const pid_t oldest = processes_.pids(successor).front();
  // The successor is about to join mvx's group, if that is where the old leader was.
  const bool joins_mvx = first_group_ == getpgrp() && getsid(oldest) == getsid(0);
  state.group = {state.translate(first_group_, state.group),
                 joins_mvx ? getpgrp() : getpgid(oldest)};
  state.session = {state.translate(first_session_, state.session), getsid(oldest)};
  state.alias_count = 0;
  for (std::uint32_t slot = 0; slot < arena_.slots_used(); ++slot) {
    const protocol::VariantSlot& thread = arena_.slot(successor, slot);
    const protocol::Alias alias{arena_.ring(slot).tid, thread.real_tid != 0
                                                           ? thread.real_tid.load()
                                                           : thread.real_pid.load()};
    if (alias.real > 0 && alias.real != alias.known) state.aliases[state.alias_count++] = alias;
  }
}

// Until the old leader's descriptors are closed, its locks are held and no connection can end.
void Promoter::retire_leader(unsigned predecessor) {
  const bool is_lost = handover().after_crash;
  for (const pid_t pid : processes_.pids(predecessor))
    arena_.slot(predecessor, processes_.find(pid)->slot).following = !is_lost;
  begin(Phase::kStepDown);
  const bool has_stepped_down =
      await(Clock::now() + kPatienceWithoutLeader, [&] { return has_done_phase(predecessor); });
  supervisor_.messages.read_all();
  for (std::uint32_t slot = 0; slot < arena_.slots_used(); ++slot) {
    protocol::RingSlot& ring = arena_.ring(slot);
    const pid_t pid = arena_.slot(predecessor, slot).real_pid;
    if (std::ranges::count(killed_, pid, &ProcessId::pid) == 0) continue;
    // The successor goes on with a call that the thread was killed in, for the rest of its timeout.
    ring.progress.is_suspended |=
        arena_.slot(handover().successor, slot).in_doubt.number == ring.progress.number;
    ring.was_killed = false;
  }
  killed_.clear();
  if (has_stepped_down && !is_lost) return;
  // One that has let go of everything is ended by the caller, which may keep its pids.
  for (const pid_t pid : processes_.pids(predecessor)) {
    if (!has_stepped_down) processes_.send_signal(pid, SIGKILL);
  }
  end_keepers();
  await(Clock::now() + kPatienceWithoutLeader, [&] { return keepers_.empty(); });
}

void Promoter::commit(const Plan& plan, const Outcome& outcome) {
  supervisor_.notify(&Feature::before_promotion);
  const unsigned predecessor = arena_.run().leader;
  const bool survives = !handover().after_crash;
  std::uint32_t members = (arena_.run().followers.members & ~(1U << plan.successor)) |
                          (survives ? 1U << predecessor : 0);
  for (const auto& lost : {outcome.crashed_too, outcome.left_behind}) {
    for (const unsigned variant : lost) members &= ~(1U << variant);
  }
  if (survives) supervisor_.file_store.fill_mirrors(predecessor, arena_);
  handover().committed_at = ringbuf::monotonic_now();
  arena_.change_leader(plan.successor, members);
  process_states_.clear();
  retire_leader(predecessor);
  alias_pids(plan.successor);
  begin(Phase::kFinish);
  await(Clock::now() + kPatienceWithoutLeader, [&] { return has_done_phase(plan.successor); });
  ++handover().completed;
}

Promoter::Outcome Promoter::attempt(const Plan& plan, Clock::time_point deadline) {
  handover().successor = plan.successor;
  handover().predecessor = arena_.run().leader;
  Outcome outcome;
  pause_leader(deadline);
  await_followers(plan, deadline, outcome);
  supervisor_.messages.read_all();
  if (processes_.pids(plan.successor).empty()) throw Refusal("the program has ended");
  // Only now has the successor been through all that the leader has done.
  if (const std::string objection = supervisor_.objection_to(plan.successor); !objection.empty())
    throw Refusal(objection);
  check_refusal_reasons(plan);
  check_successor(Clock::now() + kPatienceWithoutLeader);
  collect_process_states(Clock::now() + kPatience);
  const std::vector<int> connections = find_connections_in_doubt(plan, outcome);
  if (plan.is_rehearsal) return outcome;

  begin(Phase::kTransfer);
  // A successor that has begun cannot go back, so it either finishes or is dropped.
  while (!await(Clock::now() + kPatienceWithoutLeader,
                [&] { return !follows(plan.successor) || has_done_phase(plan.successor); })) {
    for (const pid_t pid : processes_.pids(plan.successor)) processes_.send_signal(pid, SIGKILL);
  }
  if (!follows(plan.successor))
    throw Refusal(fmt::format("variant {} has failed to take the leader's place, and is dropped",
                              number_of(plan.successor)));
  for (const int connection : connections) shutdown(connection, SHUT_RDWR);
  commit(plan, outcome);
  return outcome;
}

Promoter::Outcome Promoter::hand_over(const Plan& plan) {
  const bool has_leader = !plan.crashed_slot && killed_.empty();
  const Clock::time_point give_up = Clock::now() + kPatience;
  for (unsigned attempts = 0;; ++attempts) {
    handover().calls_to_pass = attempts % (kMostCallsToPass + 1);
    if (has_leader) {
      // The program need not be paused while the successor works off its lag.
      const std::uint64_t progress = arena_.totals(arena_.run().leader).progress;
      arena_.run().followers.rouse();
      if (!await(Clock::now() + kPatience, [&] {
            return !follows(plan.successor) || arena_.totals(plan.successor).progress >= progress;
          })) {
        throw Refusal(
            fmt::format("variant {} has not caught up with the leader", number_of(plan.successor)));
      }
    }
    try {
      Outcome outcome =
          attempt(plan, Clock::now() + (has_leader ? kPatience : kPatienceWithoutLeader));
      resume();
      return outcome;
    } catch (const Refusal& refusal) {
      resume();
      // The processes that a killed one leaves behind can still come to a better place.
      const bool can_go_on = has_leader || (!plan.crashed_slot && !was_killed_in_turn_ &&
                                            !live_slots(arena_.run().leader).empty());
      if (!refusal.may_pass() || !can_go_on || Clock::now() > give_up) throw;
    }
    await(Clock::now() + (has_leader ? kTimeBetweenAttempts : kTimeBetweenTakeovers),
          [] { return false; });
  }
}

}  // namespace mvx

// What keepers and successors tell the coordinator and ask of it.
#include <sys/mman.h>
#include <sys/wait.h>

#include "mvx/base/proc.h"
#include "mvx/failover/promoter.h"

namespace mvx {

using protocol::Phase;
using protocol::Topic;

Promoter::Promoter(Supervisor& supervisor)
    : Feature(supervisor),
      keepers_(supervisor.loop, [this](ProcessId keeper) { keepers_.remove(keeper.pid); }) {
  on(Topic::kKeeper, From::kLeader, std::bind_front(&Promoter::add_keeper, this));

  on(Topic::kDescriptorBatch, From::kAnyone, [this](Received& received) {
    std::optional<ProcessId> keeper = keepers_.find(received.sender);
    if (!keeper && received.variant() == supervisor_.leader())
      keeper = processes_.find(received.sender);
    if (keeper && process_states_.contains(keeper->slot))
      process_states_[keeper->slot].add_batch(received);
  });
  on(Topic::kPendingItem, From::kVariant, [this](Received& received) {
    if (handover().phase() == Phase::kStepDown && received.variant() == handover().predecessor)
      pending_items_[received.process_slot].push_back(received.message.pending_item);
  });
  for (const Topic topic : {Topic::kFetchSource, Topic::kFetchProcessState,
                            Topic::kFetchDescriptorBatch, Topic::kFetchPendingItems, Topic::kAlias})
    on(topic, From::kVariant, std::bind_front(&Promoter::serve_successor, this));
}

void Promoter::add_keeper(const Received& received) {
  const auto pid = static_cast<pid_t>(received.message.index);
  // mvx will kill the keeper one day, with more privileges than the sender may have. So the sender
  // must not get to name just any process.
  const std::optional<pid_t> parent = parent_of(pid);
  if ((parent != received.sender && parent != getpid()) || processes_.find(pid)) return;
  std::optional<KillSwitch> kill_switch(std::in_place);
  kill_switch->tie_to(pid);
  keepers_.add({pid, received.variant(), received.process_slot}, std::move(kill_switch));
}

// The program's real descriptors go only to the successor, and only during a handover.
void Promoter::serve_successor(const Received& received) {
  const protocol::Message& message = received.message;
  const std::uint32_t slot = received.process_slot;
  if (handover().phase() < Phase::kCheck || message.variant != handover().successor) return;
  if (message.topic != Topic::kAlias && !arena_.rings().belongs_to(slot, received.proof())) return;
  if (message.topic == Topic::kFetchSource) {
    if (arena_.ring(slot).mirrors_used.has(message.index))
      received.reply({supervisor_.file_store.source(message.index)});
  } else if (message.topic == Topic::kFetchProcessState) {
    received.reply(process_states_[slot].description_files());
  } else if (message.topic == Topic::kFetchDescriptorBatch) {
    received.reply(process_states_[slot].batch(message.index));
  } else if (message.topic == Topic::kFetchPendingItems) {
    const Descriptor file(memfd_create("mvx-pending", MFD_CLOEXEC));
    const bool is_written = write(file.get(), pending_items_[slot].data(),
                                  pending_items_[slot].size() * sizeof(protocol::PendingItem)) >= 0;
    received.reply({is_written ? file.get() : -1});
  } else if (handover().alias_count < handover().aliases.size()) {
    handover().aliases[handover().alias_count++] = message.alias;
    arena_.answer(message);
  }
}

std::optional<ProcessId> Promoter::keeper_of(std::uint32_t slot) const {
  std::optional<ProcessId> newest;
  for (const pid_t pid : keepers_.pids(arena_.run().leader)) {
    if (keepers_.find(pid)->slot == slot) newest = keepers_.find(pid);
  }
  return newest;
}

// mvx learns the cause of death only for its own children. If another process is killed, its parent
// deals with that, as it would natively.
bool Promoter::on_process_end(ProcessId process, std::optional<int> status) {
  if (process.variant != supervisor_.leader()) return false;
  if (supervisor_.variants[process.variant].end_state || options_.stops_on_divergence())
    arena_.ring(process.slot).is_meant_to_die = true;
  if (!arena_.settings().failover) return false;
  const std::optional<ProcessId> keeper = keeper_of(process.slot);
  const bool was_killed =
      status ? WIFSIGNALED(*status) && WTERMSIG(*status) == SIGKILL : !killed_.empty();
  if (keeper && was_killed && !arena_.ring(process.slot).is_meant_to_die && !followers().empty()) {
    if (killed_.empty()) was_killed_in_turn_ = false;
    killed_.push_back(process);
    supervisor_.wake_within({});
    arena_.ring(process.slot).was_killed = true;
    for (std::uint32_t slot = 0; slot < arena_.slots_used(); ++slot) {
      if (arena_.slot(process.variant, slot).real_pid != process.pid) continue;
      was_killed_in_turn_ |= arena_.run().turn.is_held_by(slot);
      arena_.recover_turn(arena_.run().turn, slot);
    }
    return true;
  }
  if (keeper) keepers_.send_signal(keeper->pid, SIGKILL);
  return false;
}

void Promoter::release_killed_processes() {
  for (const ProcessId process : std::exchange(killed_, {})) {
    if (const auto keeper = keeper_of(process.slot)) keepers_.send_signal(keeper->pid, SIGKILL);
    arena_.release_process(process.variant, process.pid, process.slot);
  }
}

// Keepers are of no use once nobody is left to take over.
void Promoter::on_kill(unsigned id) {
  if (id != supervisor_.leader() && !arena_.has_followers()) end_keepers();
}

void Promoter::end_keepers() {
  for (unsigned variant = 0; variant < arena_.geometry().variant_count; ++variant) {
    for (const pid_t pid : keepers_.pids(variant)) keepers_.send_signal(pid, SIGKILL);
  }
}

}  // namespace mvx

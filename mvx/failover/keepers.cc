// What keepers and heirs tell the coordinator and ask of it.
#include <sys/mman.h>
#include <sys/wait.h>

#include "mvx/failover/succession.h"
#include "mvx/proc.h"

namespace mvx {

using protocol::Phase;
using protocol::Topic;

bool Succession::handle(Received& received) {
  const protocol::Message& message = received.message;
  if (const auto keeper = keepers_.find(received.sender)) {
    if (message.topic == Topic::kParcel && estates_.contains(keeper->slot))
      estates_[keeper->slot].add_parcel(received);
    return true;
  }
  const std::optional<ProcessId> sender = processes_.find(received.sender);
  if (!sender || sender->variant != message.variant) return false;
  if (message.topic == Topic::kKeeper && sender->variant == arena_.run().leader) {
    const auto pid = static_cast<pid_t>(message.index);
    // mvx is going to kill it, with more privileges than the sender may have.
    const std::optional<pid_t> parent = parent_of(pid);
    if ((parent != sender->pid && parent != getpid()) || processes_.find(pid)) return true;
    std::optional<Lifeline> lifeline(std::in_place);
    lifeline->tie_to(pid);
    keepers_.add({pid, sender->variant, sender->slot}, std::move(lifeline));
    return true;
  }
  if (message.topic == Topic::kRemnant && handover().phase() == Phase::kAbdicate &&
      sender->variant == handover().predecessor) {
    remnants_[sender->slot].push_back(message.remnant);
    return true;
  }
  // Only an heir may have the real things.
  return handover().phase() >= Phase::kAppraise && sender->variant == handover().heir &&
         (message.topic == Topic::kAlias ||
          arena_.rings().belongs_to(sender->slot, received.proof())) &&
         handle_heir(received, sender->slot);
}

bool Succession::handle_heir(Received& received, std::uint32_t slot) {
  const protocol::Message& message = received.message;
  if (message.topic == Topic::kFetchSource) {
    if (arena_.ring(slot).mirrors_used.has(message.index))
      send_descriptors(received.first(), {files_.source(message.index)});
  } else if (message.topic == Topic::kFetchEstate) {
    send_descriptors(received.first(), estates_[slot].papers());
  } else if (message.topic == Topic::kFetchParcel) {
    send_descriptors(received.first(), estates_[slot].parcel(message.index));
  } else if (message.topic == Topic::kFetchRemnants) {
    const Descriptor file(memfd_create("mvx-remnants", MFD_CLOEXEC));
    const bool is_written = write(file.get(), remnants_[slot].data(),
                                  remnants_[slot].size() * sizeof(protocol::Remnant)) >= 0;
    send_descriptors(received.first(), {is_written ? file.get() : -1});
  } else if (message.topic == Topic::kAlias && handover().alias_count < handover().aliases.size()) {
    handover().aliases[handover().alias_count++] = message.alias;
    arena_.answer(handover().heir, message.slot);
  } else {
    return false;
  }
  return true;
}

std::optional<ProcessId> Succession::keeper_of(std::uint32_t slot) const {
  std::optional<ProcessId> newest;
  for (const pid_t pid : keepers_.pids(arena_.run().leader)) {
    if (keepers_.find(pid)->slot == slot) newest = keepers_.find(pid);
  }
  return newest;
}

// Only of its own children does mvx learn the cause. Another's parent sees to it, as it would
// natively.
bool Succession::on_leader_process_end(ProcessId process, std::optional<int> status) {
  if (!arena_.run().failover) return false;
  const std::optional<ProcessId> keeper = keeper_of(process.slot);
  const bool was_killed =
      status ? WIFSIGNALED(*status) && WTERMSIG(*status) == SIGKILL : !killed_.empty();
  if (keeper && was_killed && !arena_.ring(process.slot).doomed && !followers().empty()) {
    if (killed_.empty()) was_killed_in_turn_ = false;
    killed_.push_back(process);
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

void Succession::release_killed_processes() {
  for (const ProcessId process : std::exchange(killed_, {})) {
    if (const auto keeper = keeper_of(process.slot)) keepers_.send_signal(keeper->pid, SIGKILL);
    arena_.release_process(process.variant, process.pid, process.slot);
  }
}

void Succession::end_keepers() {
  for (unsigned variant = 0; variant < arena_.geometry().variant_count; ++variant) {
    for (const pid_t pid : keepers_.pids(variant)) keepers_.send_signal(pid, SIGKILL);
  }
}

}  // namespace mvx

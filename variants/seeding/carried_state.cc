#include "variants/seeding/carried_state.h"

#include <sched.h>

#include "interpose/loader.h"
#include "interpose/rewriter.h"
#include "interpose/spawn.h"
#include "rdtsc/traps.h"
#include "variants/descriptors/kinds.h"
#include "variants/descriptors/table.h"
#include "variants/engine/robust_mutexes.h"
#include "variants/failover/cpu_times.h"
#include "variants/failover/notifications.h"
#include "variants/failover/timers.h"
#include "variants/failover/tracked_state.h"
#include "variants/instructions/instructions.h"
#include "variants/memory/mapped_stores.h"
#include "variants/memory/segment_calls.h"
#include "variants/memory/write_watch.h"
#include "variants/order/turn.h"
#include "variants/plugins/functions.h"
#include "variants/proc/own_memory.h"
#include "variants/quirks/common_addresses.h"
#include "variants/quirks/detours.h"
#include "variants/quirks/layout.h"
#include "variants/quirks/stale_pointers.h"
#include "variants/report/modules.h"
#include "variants/sandbox/filters.h"
#include "variants/seeding/gathering.h"
#include "variants/state/buffer.h"
#include "variants/tools/flow.h"

namespace variants {
namespace {

constexpr std::uint32_t kNoMoreThreads = UINT32_MAX;

void carry_signal_actions(Carrier& carrier, interpose::ProcessSignals& signals) {
  carrier.carry(signals.actions, signals.handled);
  for (interpose::SignalAction& action : signals.actions)
    carrier.move(action.handler, action.restorer);
}

// The registers are left as they were in the leader.
void carry_thread(Carrier& carrier, Replica& replica, ParkedThread& parked) {
  Thread& thread = replica.thread;
  carrier.carry(parked, replica.tid, thread.registers, thread.signals.blocked, thread.signals.stack,
                counter_mode(replica), cpu_times_of(replica));
  carrier.carry_moved(thread.clear_tid, thread.robust_list);
  carrier.move(parked.thread_pointer, thread.signals.stack.base);
  carry_open_detour(carrier, replica);
  carry_open_functions(carrier, replica);
  carry_flow_state(carrier, replica);
  carry_filters(carrier, replica);
}

void restore_thread(Carrier& carrier, Replica& replica) {
  Buffer& memory = memory_of_parked_state(replica);
  parked_state(replica) = new (memory.extend(sizeof(ParkedThread))) ParkedThread{};
  carry_thread(carrier, replica, *parked_state(replica));
}

MVX_PER_THREAD PerThread<Buffer> memories;

}  // namespace

Buffer& memory_of_parked_state(const Replica& replica) { return memories.of(replica); }

void carry_process(Carrier& carrier, Replica& replica) {
  rdtsc::Traps traps = rdtsc::required_traps;
  carrier.carry(replica.process->pid, replica.process->parent, traps, tracked_state(replica),
                has_address_keyed_allocator(), has_opened_own_memory, may_have_cleared_thread_ids);
  if (!carrier.is_saving()) rdtsc::require_traps(traps);
  carry_signal_actions(carrier, replica.thread.process->signals);
  carry_address_space(carrier);
  carry_loaded_program(carrier);
  carry_patches(carrier);
  carry_modules(carrier);
  carry_domain(carrier);
  carry_descriptor_kinds(carrier);
  carry_descriptors(carrier, replica);
  carry_attachments(carrier);
  carry_mapped_files(carrier);
  carry_trapped_mirrors(carrier);
  carry_detours(carrier);
  carry_plugin_functions(carrier);
  carry_layout(carrier);
  carry_stale_pointers(carrier);
  carry_timers(carrier);
  carry_notifications(carrier);
}

// The first comes first, even if it has ended.
void save_threads(Carrier& carrier, const Replica& replica) {
  auto& first = const_cast<Replica&>(*replica.process->first);
  ParkedThread ended{};
  carry_thread(carrier, first, parked_state(first) != nullptr ? *parked_state(first) : ended);
  std::uint32_t slot = 0;
  for_each_sibling(replica, [&](Replica& sibling) {
    if (&sibling == &first || parked_state(sibling) == nullptr) return;
    carrier.carry(slot = sibling.slot());
    carry_thread(carrier, sibling, *parked_state(sibling));
  });
  carrier.carry(slot = kNoMoreThreads);
}

void restore_threads(Carrier& carrier, Replica& first) {
  restore_thread(carrier, first);
  std::uint32_t slot = kNoMoreThreads;
  for (carrier.carry(slot);
       slot < the_variant.arena().geometry().slot_count && !carrier.has_failed();
       carrier.carry(slot)) {
    Thread* thread = prepare_thread(first.thread, {.flags = CLONE_THREAD});
    if (thread == nullptr) fail("no memory for the monitor");
    restore_thread(carrier, Replica::create(*thread, Role::kFollower, slot, first.process));
    ++first.process->thread_count;
  }
}

}  // namespace variants

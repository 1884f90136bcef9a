#include "variants/engine/thread_end.h"

#include "interpose/signals.h"
#include "interpose/traps.h"
#include "variants/engine/stages.h"
#include "variants/order/turn.h"
#include "variants/state/payload_cache.h"

namespace variants {

void accept_death(Replica& replica) {
  if (!the_variant.leads()) return;
  replica.process_slot().is_meant_to_die = true;
  run_hooks(stage::Dying{}, replica);
}

void stop_following(const Replica& replica) {
  the_variant.arena().slot(the_variant.id(), replica.process->slot).following = false;
}

void end_thread(Replica& replica, int status) {
  interpose::block_all_signals();
  interpose::stop_ticks(replica.thread);
  give_back_held_signal(replica.thread);
  free_cache(replica);
  const bool is_last = --replica.process->thread_count == 0;
  if (is_last) {
    stop_following(replica);
    accept_death(replica);
  }
  replica.counters().real_tid = 0;
  // The slot of a process's first thread stands for the process, and is the coordinator's to free.
  if (replica.slot() != replica.process->slot)
    the_variant.arena().release_slot(the_variant.id(), replica.slot());
  --replica.process->threads_leaving;
  // A plugin's threads must not keep the process alive.
  for (;;) sys(is_last && settings().tools.has_plugins ? SYS_exit_group : SYS_exit, status);
}

// Other threads of the process may have records left, so only this one ends.
void follow_leader_out(Replica& replica) {
  ++replica.process->threads_leaving;
  finish_ticket(replica);
  end_thread(replica, 0);
}

}  // namespace variants

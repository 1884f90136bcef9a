#include "variants/calls/exit.h"

#include "interpose/signals.h"
#include "variants/calls/futex.h"
#include "variants/divergence.h"
#include "variants/domain.h"
#include "variants/failover/keeper.h"
#include "variants/plugins/plugins.h"
#include "variants/signal_delivery.h"

namespace variants {
namespace {

// Tells the coordinator that this follower's process is meant to end.
void stop_following(const Replica& replica) {
  the_variant.arena().slot(the_variant.id(), replica.process->slot).following = false;
}

[[noreturn]] void end_thread(Replica& replica, int status) {
  interpose::block_all_signals();
  interpose::stop_ticks(replica.thread);
  give_back_held_signal(replica.thread);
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
  for (;;) sys(is_last && the_variant.run().tools.has_plugins ? SYS_exit_group : SYS_exit, status);
}

[[noreturn]] void leave(Call& call, int status, bool whole_process) {
  Replica& replica = call.replica;
  whole_process || replica.process->thread_count == 1 ? finish_plugins(replica)
                                                      : end_plugins_of_thread(replica);
  if (whole_process) {
    release_robust_mutexes_of_process(replica);
    replica.process->exiting = true;
    accept_death(replica);
  } else {
    release_robust_mutexes(replica);
  }
  if (!whole_process) ++replica.process->threads_leaving;
  if (!whole_process || replica.thread.process->borrows_memory) clear_thread_id(replica);
  close_record(call);
  replica.backlog.free();
  replica.follows() ? finish_ticket(replica) : yield_turn(replica);
  if (!whole_process) end_thread(replica, status);
  stop_following(replica);
  for (;;) sys(SYS_exit_group, status);
}

}  // namespace

void exit_thread(Call& call, int status) { leave(call, status, false); }

void handle_exit(Call& call) { leave(call, call.integer(0), call.number == SYS_exit_group); }

void die_by(Replica& replica, int signal) {
  if (replica.records()) replica.producer().publish();
  accept_death(replica);
  if (replica.leads()) interpose::die_by_signal(replica.thread, signal);
  replica.next();
  diverge(make_pseudo_call(replica, protocol::Pseudo::kFault, {static_cast<std::uint64_t>(signal)}),
          protocol::DivergenceKind::kCrash);
}

// Other threads of the process may have records left, so only this one ends.
void follow_leader_out(Replica& replica) {
  ++replica.process->threads_leaving;
  finish_ticket(replica);
  end_thread(replica, 0);
}

}  // namespace variants

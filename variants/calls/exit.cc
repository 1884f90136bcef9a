#include "variants/calls/exit.h"

#include "variants/engine/handler.h"
#include "variants/engine/robust_mutexes.h"
#include "variants/engine/signal_delivery.h"
#include "variants/engine/stages.h"
#include "variants/engine/thread_end.h"
#include "variants/order/turn.h"

namespace variants {
namespace {

[[noreturn]] void leave(Call& call, int status, bool whole_process) {
  Replica& replica = call.replica;
  run_hooks(stage::Exiting{whole_process || replica.process->thread_count == 1}, replica);
  if (whole_process) {
    release_robust_mutexes_of_process(replica);
    replica.process->exiting = true;
    accept_death(replica);
  } else {
    release_robust_mutexes(replica);
  }
  if (!whole_process) ++replica.process->threads_leaving;
  if (!whole_process || replica.thread.process->borrows_memory) clear_thread_id(replica);
  call.ends_thread = true;
  close_record(call);
  run_hooks(stage::Exited{}, replica);
  replica.follows() ? finish_ticket(replica) : yield_turn(replica);
  if (!whole_process) end_thread(replica, status);
  stop_following(replica);
  for (;;) sys(SYS_exit_group, status);
}

}  // namespace

void exit_thread(Call& call, int status) { leave(call, status, false); }

template <>
long handle<"exit">(Call& call) {
  leave(call, call.integer(0), call.description.does(Action::kExitProcess));
}

}  // namespace variants

// Where every event of the interposer arrives.
#include <sys/mman.h>

#include "interpose/rewriter.h"
#include "interpose/x86/processor_state.h"
#include "variants/crossbuild/private_calls.h"
#include "variants/monitor/dispatch.h"
#include "variants/monitor/features.h"
#include "variants/scheduling/undo_log.h"

namespace variants {

namespace {

using interpose::Event;

// For a leader whose last follower has gone.
void go_alone(Replica& replica) {
  Thread& thread = replica.thread;
  stop_stepping(thread);
  run_hooks(stage::GoingAlone{}, replica);
  yield_turn(replica);
  interpose::stop_ticks(thread);
  replica.set_role(Role::kAlone);
  thread.prompt = true;
  if (is_from_timer(thread)) thread.event = Event::kInterrupt;
}

void handle_other_event(Replica& replica) {
  Thread& thread = replica.thread;
  switch (thread.event) {
    case Event::kForeignCall:
      return refuse_foreign_call(replica);
    case Event::kRdtsc:
    case Event::kRdtscp:
    case Event::kCpuid:
      return handle_instruction(replica);
    case Event::kFault:
      return handle_fault(replica);
    case Event::kInterrupt:
      // At a stub the signal can wait for the few instructions that it takes to get here.
      if (!is_at_stub(thread) && replica.alone()) end_record(replica);
      return;
    case Event::kTick:
      return handle_tick(replica);
    case Event::kGlance:
      return handle_glance(replica);
    case Event::kStep:
      return handle_step(replica);
    case Event::kLockEntry:
      return handle_lock(replica);
    case Event::kPause:
      return handle_pause(replica);
    case Event::kDetourEntry:
      if (!enter_plugin_function(replica)) enter_detour(replica);
      return;
    case Event::kDetourReturn:
      if (!return_from_plugin_function(replica)) return_from_detour(replica);
      return;
    case Event::kCall:
    case Event::kBreakpoint:
    case Event::kWatchpoint:
    case Event::kNone:
      return;
  }
}

}  // namespace

}  // namespace variants

void interpose::handle_event(Thread& thread) {
  using namespace variants;
  Replica& replica = Replica::of(thread);
  if (unlikely(thread.stepping) && !is_from_timer(thread)) stop_stepping(thread);
  if (replica.records() && unlikely(!the_variant.has_followers())) out_of_line<go_alone>(replica);
  if (unlikely(run_hooks(stage::Event{}, replica).is_done)) return;
  if (likely(thread.event == Event::kCall)) run_system_call(replica);
  out_of_line<handle_other_event>(replica);
  run_hooks(stage::Resuming{}, replica);
  rdtsc::arm_required_traps(thread);
}

bool interpose::claim_page_fault(Thread& thread, Address address, int access, bool in_monitor) {
  if (variants::is_watched_by_protection(address))
    return in_monitor && variants::open_watched_page();
  if (!in_monitor && variants::note_trapped_fault(address, access)) return false;
  const bool needs_lease = variants::is_beyond_limit(address, access);
  if (!in_monitor) variants::note_lease_fault(needs_lease ? access : 0);
  if (needs_lease) {
    return false;
  }
  return (access == PROT_WRITE && variants::log_page(address)) ||
         variants::claim_mirror_fault(thread, address, access, in_monitor);
}

long interpose::call_for_program(Thread& thread, std::uint32_t number,
                                 const syscalls::Arguments& arguments) {
  variants::Call call(variants::Replica::of(thread), number, arguments);
  call.for_loader = true;
  const OwnMemory own;
  if (call.replica.is_crossbuild()) return run_own(call);
  announce(call);
  return dispatch(call);
}

#include "variants/report/debugger.h"

#include <linux/prctl.h>
#include <sys/prctl.h>

#include <atomic>

#include "interpose/jumps.h"
#include "interpose/traps.h"
#include "variants/protocol/evidence.h"
#include "variants/report/crashes.h"
#include "variants/report/modules.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

using interpose::Event;

MVX_PER_THREAD PerThread<bool> was_debugged_at_end;

std::size_t size_of_instruction(Event event) {
  switch (event) {
    case Event::kCall:
    case Event::kForeignCall:
    case Event::kRdtsc:
    case Event::kCpuid:
      return interpose::kSiteSize;
    case Event::kRdtscp:
      return interpose::kSiteSize + 1;
    default:
      return 0;
  }
}

bool is_at_breakpoint(const Replica& replica) {
  using Kind = protocol::Breakpoint::Kind;
  // A thread that has been debugged at its divergence or crash has no records to go on with.
  if (was_debugged_at_end.of(replica)) sys(SYS_exit_group, 0);
  const protocol::Breakpoint& wanted = settings().breakpoint;
  const bool counts = wanted.kind == Kind::kAtAnyCall ||
                      (wanted.kind == Kind::kAtNamedCall &&
                       static_cast<std::uint32_t>(replica.thread.registers.rax) == wanted.number);
  return replica.thread.event == Event::kCall && counts &&
         ++the_variant.arena().header(the_variant.id()).breakpoint_count == wanted.occurrence;
}

// Afterwards the thread is to go back to the program, without handling its event.
void await_debugger(Replica& replica) {
  Thread& thread = replica.thread;
  const bool is_at_fault = thread.event == Event::kFault;
  // The program is still being loaded.
  if (thread.registers.rip == 0 && !is_at_fault) sys(SYS_exit_group, 0);
  thread.registers.rip -= size_of_instruction(thread.event);
  interpose::stop_ticks(thread);
  sys(SYS_prctl, PR_SET_DUMPABLE, 1);
  sys(SYS_prctl, PR_SET_PTRACER, PR_SET_PTRACER_ANY);

  std::atomic<std::uint32_t> latch = 0;
  const protocol::Module& executable = all_modules().front();
  Message message = make_message(replica, Topic::kPaused, executable.path.data());
  // An instruction that has faulted does so again, and may be where no breakpoint can be set.
  message.pause = {is_at_fault ? 0 : thread.registers.rip, address_of(&latch), executable.identity};
  send(replica, message);
  while (latch == 0) ringbuf::futex_wait(&latch, 0, 20 * kMillisecond);
}

// Returns only if the user has asked for another place.
void debug_end(Replica& replica) {
  if (settings().breakpoint.kind != protocol::Breakpoint::Kind::kAtDivergence) return;
  was_debugged_at_end.of(replica) = true;
  await_debugger(replica);
  interpose::resume();
}

}  // namespace

void DebuggerHooks::on(stage::Event& at, Replica& replica) {
  at.is_done = is_at_breakpoint(replica);
  if (at.is_done) await_debugger(replica);
}

void DebuggerHooks::on(stage::Reported&, Replica& replica) { debug_end(replica); }

void DebuggerHooks::on(stage::TakingSignal& at, Replica& replica) {
  if (at.is_fatal) debug_end(replica);
}

void DebuggerHooks::on(stage::Admitting&, Call& call) {
  if (const int signal = crash_raised_by(call); signal != 0 && is_fatal(call.thread(), signal))
    debug_end(call.replica);
}

}  // namespace variants

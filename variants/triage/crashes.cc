#include "variants/triage/crashes.h"

#include "variants/report/crashes.h"
#include "variants/report/evidence.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

using protocol::CrashStep;

MVX_PER_THREAD PerThread<bool> is_handling_crash;

void report(const Call& call, CrashStep step) {
  is_handling_crash.of(call.replica) = step == CrashStep::kHandled;
  Message message = make_message(call.replica, Topic::kCrash, static_cast<std::uint32_t>(step));
  message.divergence.follower = call.entry();
  send(call.replica, message, ScopedDescriptor(gather_evidence(call)).get());
}

}  // namespace

void CrashHooks::on(stage::Admitting&, Call& call) {
  if (const int signal = crash_raised_by(call)) {
    report(call, is_fatal(call.thread(), signal) ? CrashStep::kFatal : CrashStep::kHandled);
  } else if (is_handling_crash.of(call.replica) && call.description.does(Action::kExitProcess)) {
    report(call, CrashStep::kExit);
  }
}

void CrashHooks::on(stage::TakingSignal& at, Replica& replica) {
  const Thread& thread = replica.thread;
  if (!settings().reports_crashes || thread.event != interpose::Event::kFault ||
      at.info.si_code <= 0 || (interpose::set_of(at.info.si_signo) & interpose::kTrapSignals) == 0)
    return;
  report(make_pseudo_call(replica, protocol::Pseudo::kFault,
                          {static_cast<std::uint64_t>(at.info.si_signo), thread.registers.rip,
                           address_of(at.info.si_addr)}),
         at.is_fatal ? CrashStep::kFatal : CrashStep::kHandled);
}

void CrashHooks::on(stage::LeftHandler&, Replica& replica) {
  is_handling_crash.of(replica) = false;
}

}  // namespace variants

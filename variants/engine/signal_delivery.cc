#include "variants/engine/signal_delivery.h"

#include <optional>

#include "interpose/jumps.h"
#include "interpose/signal_frame.h"
#include "interpose/signals.h"
#include "variants/engine/cookies.h"
#include "variants/engine/thread_end.h"
#include "variants/state/virtual_pids.h"

namespace variants {
namespace {

using interpose::set_of;

MVX_PER_THREAD PerThread<OwedInterruption> owed_interruptions;

// The next signal of this record. The leader decides.
std::optional<siginfo_t> next_signal(const Call& call) {
  Replica& replica = call.replica;
  Thread& thread = replica.thread;
  if (!may_have_signal(call)) return std::nullopt;
  if (replica.leads()) {
    std::optional<siginfo_t> info = take_held_signal(thread);
    if (info && pids_are_aliased()) translate_sender(*info);
    if (info && replica.records()) {
      replica.writer.write<frames::Signal>({*info, thread.signals.effective_mask()});
    }
    return info;
  }
  protocol::Signal signal = take<frames::Signal>(call);
  thread.signals.temporary = signal.mask;
  const OwnMemory own(&signal, sizeof signal);
  if (carries_cookie(signal.info.si_code)) make_cookie_own(address_of(&signal.info.si_value));
  if (signal.info.si_signo == SIGSYS && signal.info.si_code == interpose::kSeccompCode)
    signal.info.si_call_addr = reinterpret_cast<void*>(thread.registers.rip);
  return signal.info;
}

bool enter_handler(Replica& replica, const siginfo_t& info) {
  run_hooks(stage::TakingSignal{info}, replica);
  const Locked locked(replica);
  return enter_signal_handler(replica.thread, info);
}

bool restarts(const Thread& thread, int signal) {
  return (thread.process->signals.action(signal).flags & SA_RESTART) != 0;
}

// `signal` is the first one to be delivered, or 0.
void set_result(Call& call, long result, int signal) {
  if (unlikely(call.has_set_registers)) return;
  interpose::Registers& registers = call.thread().registers;
  if (signal != 0 && result == kRestart && !restarts(call.thread(), signal)) result = -EINTR;
  if (likely(result != kRestart) && likely(result != kNotStarted)) {
    registers.rax = result;
    return;
  }
  registers.rip -= interpose::kSiteSize;  // rax still has the number.
  run_hooks(stage::Repeating{}, call.replica);
  if (result == kNotStarted && signal != 0 && !call.alone()) {
    owed_interruption(call.replica) = {registers.rip, registers.rsp,
                                       restarts(call.thread(), signal)};
  }
}

void deliver_and_end(Call& call, std::optional<siginfo_t> signal) {
  Replica& replica = call.replica;
  for (; signal; signal = next_signal(call)) {
    if (enter_handler(replica, *signal)) continue;
    // The handler's frame does not fit on the stack, for which the kernel raises SIGSEGV.
    if (signal->si_signo == SIGSEGV || !deliver_fault(replica, make_stack_fault()))
      die_by(replica, SIGSEGV);
  }
  close_record(call);
}

}  // namespace

template void close_record(Call&);
template void end_call(Call&, long);

OwedInterruption& owed_interruption(const Replica& replica) {
  return owed_interruptions.of(replica);
}

void end_event(Call& call) { deliver_and_end(call, next_signal(call)); }

void end_interrupted_call(Call& call, long result) {
  const bool must_wait =
      call.skippable || (call.leads() && call.replica.ring_slot().progress.is_half_made());
  const std::optional<siginfo_t> signal = must_wait ? std::nullopt : next_signal(call);
  set_result(call, result, signal ? signal->si_signo : 0);
  deliver_and_end(call, signal);
}

void end_record(Replica& replica) {
  Call nothing = make_pseudo_call(replica);
  end_event(nothing);
}

bool has_handler_for_fault(const Thread& thread, int signal) {
  return (thread.process->signals.handled & ~thread.signals.blocked & set_of(signal)) != 0;
}

siginfo_t make_stack_fault() {
  siginfo_t info{};
  info.si_signo = SIGSEGV;
  info.si_code = SI_KERNEL;
  return info;
}

bool deliver_fault(Replica& replica, const siginfo_t& info) {
  return has_handler_for_fault(replica.thread, info.si_signo) && enter_handler(replica, info);
}

void note_return_from_handler(Replica& replica) {
  const interpose::Registers& registers = replica.thread.registers;
  run_hooks(stage::LeftHandler{}, replica);
  OwedInterruption& owed = owed_interruption(replica);
  owed.due = owed.site == registers.rip && owed.stack_pointer == registers.rsp;
}

void die_by(Replica& replica, int signal) {
  if (replica.records()) replica.writer.publish();
  accept_death(replica);
  if (replica.leads()) interpose::die_by_signal(replica.thread, signal);
  next_frame(replica);
  diverge(make_pseudo_call(replica, protocol::Pseudo::kFault, {static_cast<std::uint64_t>(signal)}),
          DivergenceKind::kCrash);
}

}  // namespace variants

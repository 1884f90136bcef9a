#include "variants/signal_delivery.h"

#include "interpose/jumps.h"
#include "interpose/signal_frame.h"
#include "interpose/signals.h"
#include "variants/calls/exit.h"
#include "variants/detours.h"
#include "variants/domain.h"
#include "variants/evidence.h"
#include "variants/exchange.h"
#include "variants/failover/notifications.h"
#include "variants/failover/pids.h"
#include "variants/pointers.h"
#include "variants/tools/flow.h"
#include "variants/tools/tools.h"
#include "variants/tools/tracing.h"

namespace variants {
namespace {

using interpose::kNotStarted;
using interpose::kRestart;
using interpose::set_of;

bool may_have_signal(Replica& replica) {
  return replica.leads() ? replica.thread.holding : replica.next_is(Tag::kSignal);
}

// The next signal of this record. The leader decides.
std::optional<siginfo_t> next_signal(Replica& replica) {
  Thread& thread = replica.thread;
  if (!may_have_signal(replica)) return std::nullopt;
  if (replica.leads()) {
    std::optional<siginfo_t> info = take_held_signal(thread);
    if (info && pids_are_aliased()) translate_sender(*info);
    if (info && replica.records()) {
      replica.write(Tag::kSignal, 0, protocol::Signal{*info, thread.signals.effective_mask()});
    }
    return info;
  }
  protocol::Signal signal = body_of<protocol::Signal>(replica.next());
  replica.pop();
  thread.signals.temporary = signal.mask;
  if (carries_cookie(signal.info.si_code))
    make_cookie_own(interpose::address_of(&signal.info.si_value));
  if (signal.info.si_signo == SIGSYS && signal.info.si_code == interpose::kSeccompCode)
    signal.info.si_call_addr = reinterpret_cast<void*>(thread.registers.rip);
  return signal.info;
}

bool enter_handler(Replica& replica, const siginfo_t& info) {
  note_signal_taken(replica, info.si_signo);
  if (the_variant.run().has_tools) {
    trace_signal(replica, info, false);
    enter_handler_flow(replica);
  }
  const Locked locked(replica);
  return enter_signal_handler(replica.thread, info);
}

bool restarts(const Thread& thread, int signal) {
  return (thread.process->signals.action(signal).flags & SA_RESTART) != 0;
}

// `signal` is the first one to be delivered, or 0.
void set_result(Call& call, long result, int signal) {
  if (seldom(call.has_set_registers)) return;
  interpose::Registers& registers = call.thread().registers;
  if (signal != 0 && result == kRestart && !restarts(call.thread(), signal)) result = -EINTR;
  if (mostly(result != kRestart) && mostly(result != kNotStarted)) {
    registers.rax = result;
    return;
  }
  registers.rip -= interpose::kSiteSize;  // rax still has the number.
  call.replica.flow.undo_step();
  if (result == kNotStarted && signal != 0 && !call.replica.alone()) {
    call.replica.owed = {registers.rip, registers.rsp, restarts(call.thread(), signal)};
  }
}

void deliver_and_end(Call& call, std::optional<siginfo_t> signal) {
  Replica& replica = call.replica;
  for (; signal; signal = next_signal(replica)) {
    if (enter_handler(replica, *signal)) continue;
    // As the kernel does when a frame does not fit.
    siginfo_t overflow{};
    overflow.si_signo = SIGSEGV;
    overflow.si_code = SI_KERNEL;
    if (signal->si_signo == SIGSEGV || !deliver_fault(replica, overflow)) die_by(replica, SIGSEGV);
  }
  close_record(call);
}

void end_call_with_signals(Call& call, long result) {
  const std::optional<siginfo_t> signal = next_signal(call.replica);
  set_result(call, result, signal ? signal->si_signo : 0);
  deliver_and_end(call, signal);
}

}  // namespace

void close_record(Call& call) {
  Replica& replica = call.replica;
  replica.thread.signals.temporary.reset();
  replica.flow.before.reset();
  ++replica.record_count;
  bool ends_turn = false;
  if (replica.records()) {
    ends_turn = seldom(the_variant.run().relaxed) && !call.skippable && !is_in_detour(replica);
    replica.write(Tag::kEnd, (ends_turn ? protocol::kEndsTurn : 0) |
                                 (call.announced ? protocol::kCounted : 0));
  } else if (replica.follows()) {
    expect(call, Tag::kEnd);
    ends_turn = replica.pop_end();
  }
  if (mostly(call.announced)) {
    if (seldom(replica.thread.trapped)) replica.counters().slow_calls.add(1);
    if (replica.records()) {
      replica.counters().count_leaders_call(replica.producer().position());
    } else {
      replica.counters().calls.add(1);
      if (replica.alone()) replica.counters().progress.add(1);
    }
  }
  if (replica.records()) replica.producer().publish();
  if (seldom(ends_turn))
    replica.follows() ? apart<finish_ticket>(replica) : apart<give_up_turn>(replica, false);
}

void end_event(Call& call) {
  if (may_have_signal(call.replica)) return deliver_and_end(call, next_signal(call.replica));
  close_record(call);
}

void end_call(Call& call, long result) {
  if (seldom(the_variant.run().has_tools)) apart<conclude_tools>(call, result);
  if (call.announced && call.replica.follows()) {
    call.replica.remember({call.number, result, call.arguments[0]});
    apart<note_input>(call, result);
  }
  if (seldom(may_have_signal(call.replica)) && !call.skippable)
    return apart<end_call_with_signals>(call, result);
  set_result(call, result, 0);
  close_record(call);
}

void end_record(Replica& replica) {
  Call nothing = make_pseudo_call(replica, protocol::Pseudo::kNothing);
  end_event(nothing);
}

bool has_handler_for_fault(const Thread& thread, int signal) {
  return (thread.process->signals.handled & ~thread.signals.blocked & set_of(signal)) != 0;
}

bool deliver_fault(Replica& replica, const siginfo_t& info) {
  return has_handler_for_fault(replica.thread, info.si_signo) && enter_handler(replica, info);
}

void note_return_from_handler(Replica& replica) {
  const interpose::Registers& registers = replica.thread.registers;
  leave_handler_flow(replica);
  OwedInterruption& owed = replica.owed;
  owed.due = owed.site == registers.rip && owed.stack_pointer == registers.rsp;
}

Call make_pseudo_call(Replica& replica, protocol::Pseudo what,
                      const syscalls::Arguments& arguments) {
  return {replica, static_cast<std::uint64_t>(what), arguments, kPseudoCall};
}

}  // namespace variants

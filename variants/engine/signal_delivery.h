// Signals reach the program at the end of a record, which is the same point in every variant.
//
// A signal that comes while the program runs is held until its next call, and is delivered before
// that call starts. That is later than the kernel would have done it, and it could be too late: in
// `if (!flag) pause();` the program has looked at the flag by then. So the call owes an
// interruption. If it blocks after the handler has returned, it fails with EINTR, as it would if
// the signal had come a moment later still.
#pragma once

#include <csignal>

#include "interpose/traps.h"
#include "variants/engine/exchange.h"
#include "variants/engine/stages.h"
#include "variants/order/turn.h"

namespace variants {

// A call that a signal handler ran just before.
struct OwedInterruption {
  Address site = 0;
  Address stack_pointer = 0;
  bool restarts = false;  // The handler has SA_RESTART.
  bool due = false;       // The handler has returned to it.
};

OwedInterruption& owed_interruption(const Replica& replica);

// Ends the record without signals.
void close_record(AnyCall auto& call) {
  Replica& replica = call.replica;
  replica.thread.signals.temporary.reset();
  ++replica.record_count;
  bool ends_turn = run_hooks(stage::RecordEnding{}, call).ends_turn;
  if (call.records()) {
    replica.writer.mark<frames::End>((ends_turn ? protocol::kEndsTurn : 0) |
                                     (call.announced ? protocol::kCounted : 0));
  } else if (call.follows()) {
    expect<frames::End>(call);
    ends_turn = pop_end(replica);
  }
  if (likely(call.announced)) {
    protocol::VariantSlot& counters = replica.counters();
    if (unlikely(replica.thread.trapped)) counters.slow_calls.add(1);
    if (call.records()) counters.count_leaders_call(replica.writer.position());
    if (call.alone()) counters.count_call();
    if (call.follows()) counters.calls.add(1);
  }
  if (call.records()) replica.writer.publish();
  if (unlikely(ends_turn))
    call.follows() ? out_of_line<finish_ticket>(replica)
                   : out_of_line<give_up_turn>(replica, protocol::Successor::kAny);
  run_hooks(stage::RecordEnded{}, call);
}

bool may_have_signal(const AnyCall auto& call) {
  return call.leads() ? call.thread().has_held_signal : next_is<frames::Signal>(call.replica);
}

[[gnu::noinline]] void end_interrupted_call(Call& call, long result);

// Puts a call's result in the registers, delivers the signals that are due, and ends the record.
// With kNotStarted or kRestart the thread may be set to make the call again.
void end_call(AnyCall auto& call, long result) {
  run_hooks(stage::Returning{{}, result}, call);
  if (unlikely(may_have_signal(call)) || unlikely(result == kRestart || result == kNotStarted))
    return end_interrupted_call(call, result);
  if (likely(!call.has_set_registers)) call.thread().registers.rax = result;
  close_record(call);
}

extern template void close_record(Call&);
extern template void end_call(Call&, long);

// The same for an event that has no result, and for a record that has not even an entry.
void end_event(Call& call);
void end_record(Replica& replica);

bool has_handler_for_fault(const Thread& thread, int signal);
// Enters the program's handler for a fault. Returns false if the fault is fatal.
bool deliver_fault(Replica& replica, const siginfo_t& info);
// What the kernel raises if a handler's frame does not fit on the stack.
siginfo_t make_stack_fault();
// After rt_sigreturn.
void note_return_from_handler(Replica& replica);

// For a signal whose default action the monitor has to carry out, in all variants.
[[noreturn]] void die_by(Replica& replica, int signal);

}  // namespace variants

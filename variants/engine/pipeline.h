// The one way of a call through the monitor. The same code runs in every variant:
//
//   announce()   the leader records the call and its input; a follower compares its own
//   perform()    the leader makes the real call; a follower does nothing
//   conclude()   the leader records the result and the output; a follower takes them over
//
// So the variants agree on the shape of a record by construction, and a handler reads as what its
// call does, once, for all of them. Features take part through the hooks of stages.h.
//
// The functions are templates on the type of the call. Handlers and features use them with a plain
// Call, and monitor/dispatch.cc instantiates them for each frequent row and each role.
#pragma once

#include <algorithm>
#include <optional>

#include "interpose/kernel_vdso.h"
#include "interpose/traps.h"
#include "rdtsc/traps.h"
#include "variants/engine/exchange.h"
#include "variants/engine/handler.h"
#include "variants/engine/hidden_descriptors.h"
#include "variants/engine/inputs.h"
#include "variants/engine/outputs.h"
#include "variants/engine/partial_output.h"
#include "variants/engine/robust_mutexes.h"
#include "variants/engine/signal_delivery.h"
#include "variants/engine/stages.h"
#include "variants/order/turn.h"

namespace variants {

// For a call that fails because of mvx, and might not natively. Only a leader counts.
[[gnu::noinline]] void count_refusal(const Call& call);
// The same in all variants, with the result.
[[gnu::noinline]] long refuse(Call& call, int error);

// Whether a signal has come by during a real call with this result, and ended it.
inline bool is_cut_short(const Thread& thread, long result) {
  return unlikely(result == kRestart) || (unlikely(result == -EINTR) && thread.signals.disturbed);
}

// One real call on behalf of `call`, which a held signal keeps from starting or from blocking.
long make_real_call(AnyCall auto& call, std::uint32_t number, const Arguments& arguments) {
  const auto hooks = run_hooks(stage::EnteringKernel{{}, number, arguments}, call);
  return unlikely(hooks.is_done) ? hooks.result : interpose::interruptible_call(number, arguments);
}

// The real call, repeated if a signal that the program will not see has cut it short.
long call_kernel(AnyCall auto& call) {
  Thread& thread = call.thread();
  // Servers read the clock several times for each request, so the kernel's vDSO is tried first.
  if (call.description.does(Action::kReadClock) &&
      (thread.instruction_traps & rdtsc::kCounterTrap) == 0) {
    if (const auto result = interpose::read_clock(call.number, call.real)) return *result;
  }
  const OwedInterruption& owed = owed_interruption(call.replica);
  std::optional<interpose::Nudge> nudge;
  if (!call.row().has(syscalls::kQuick) && unlikely(owed.due)) nudge.emplace(thread);
  for (;; nudge.reset()) {
    thread.signals.disturbed = false;
    const auto hooks = run_hooks(stage::Calling{{}, nudge.has_value()}, call);
    const long result =
        unlikely(hooks.is_done) ? hooks.result : make_real_call(call, call.number, call.real);
    if (likely(!is_cut_short(thread, result)) || thread.has_held_signal) return result;
    if (nudge && (result != kRestart || !owed.restarts)) return -EINTR;
  }
}

void record_entry(AnyCall auto& call) {
  Replica& replica = call.replica;
  run_hooks(stage::Announcing{}, call);
  replica.writer.write<frames::Entry>(call.entry(),
                                      call.detail | (call.skippable ? protocol::kSkippable : 0));
  check_inputs(call);
  if (unlikely(replica.active_features != 0) && settings().tracks_descriptors()) {
    if (settings().has_other_builds) replica.writer.mark<frames::Announced>();
    // If the leader is killed, its successor has to know what it may have done.
    replica.writer.publish();
  }
}

void compare_entry(AnyCall auto& call) {
  Replica& replica = call.replica;
  call.leaders_detail = expect<frames::Entry>(call).detail;
  call.leaders = take<frames::Entry>(call);
  replica.reader.begin_record(call.leaders);
  call.has_reached_inputs = false;
  compare_registers(call);
  call.has_reached_inputs = true;
  // Another build runs its own programs. What they do is compared.
  call.description.does(Action::kExec) && replica.is_crossbuild()
      ? skip_to<frames::Announced>(replica)
      : check_inputs(call);
  if (unlikely(settings().has_other_builds)) {
    expect<frames::Announced>(call);
    replica.reader.pop();
  }
}

void announce(AnyCall auto& call) {
  using enum syscalls::Kind;
  call.announced = true;
  if (call.leads()) {
    hide_own_descriptors(call);
    run_hooks(stage::Translating{}, call);
  }
  const Argument data = call.description.arguments[1];
  if (unlikely(data.is(kMessagesIn) || data.is(kMessagesOut)))
    call.real[2] = call.arguments[2] = std::min(call.amount(2), Call::kMaxMessages);
  if (call.alone()) return;
  call.records() ? record_entry(call) : compare_entry(call);
  run_hooks(stage::Announced{}, call);
}

long perform(AnyCall auto& call) {
  if (call.follows()) return 0;
  long result = 0;
  if (unlikely(call.answer.has_value())) {
    call.was_answered = true;
    result = *call.answer;
    call.answer.reset();
  } else if (const auto hooks = run_hooks(stage::Performing{}, call); unlikely(hooks.is_done)) {
    result = hooks.result;
    if (failed(result) && result == -call.description.fallback.value) count_refusal(call);
  } else {
    const bool yields = call.records() && !call.row().has(syscalls::kQuick) && !call.keeps_turn;
    if (likely(yields)) yield_turn_for_call(call.replica, call.description.does(Action::kYield));
    result = call_kernel(call);
    if (likely(yields)) take_turn(call.replica);
  }
  return run_hooks(stage::Performed{{}, result}, call).returned;
}

long conclude(AnyCall auto& call, long result) {
  if (call.leads()) make_room_for_new_descriptors(call, result);
  if (call.alone()) return result;
  if (call.records() && call.description.does(Action::kFutex, Action::kWaitForChild) &&
      unlikely(may_have_cleared_thread_ids))
    out_of_line<record_cleared_thread_ids>(call.replica);
  share_partial_output(call, result);
  result = share_result(call, result);
  if (unlikely(result == kNotStarted || result == kRestart)) return result;
  copy_outputs(call, result);
  return run_hooks(stage::Concluded{{}, result}, call).returned;
}

long run_once(AnyCall auto& call) { return conclude(call, perform(call)); }

// For a call that acts on the caller only: the leader makes it, and if it works a follower does.
[[gnu::noinline]] long run_in_each(Call& call);

// Runs an announced call in the way that its row says, and returns the result for the program.
long dispatch(AnyCall auto& call) {
  using enum syscalls::Where;
  if (const auto hooks = run_hooks(stage::Intercepting{}, call); unlikely(hooks.is_done))
    return hooks.result;
  run_hooks(stage::Handling{}, call);
  const syscalls::Where where = call.description.where;
  const long result = likely(where == kLeader) ? run_once(call)
                      : where == kSpecial      ? run_handler(call)
                      : where == kEach         ? run_in_each(call)
                      : call.answer            ? share_result(call, *call.answer)
                                               : refuse(call, call.description.error);
  run_hooks(stage::Handled{}, call);
  return result;
}

// After a call that all variants have made.
void complete(AnyCall auto& call, long result) {
  if (likely(!call.is_marked(protocol::kForbidden))) run_hooks(stage::Completed{{}, result}, call);
}

[[gnu::noinline]] void offer_turn_after(Call& call);

// After a call or an event that has kept the turn.
void let_others_run(AnyCall auto& call) {
  if (call.records() && has_had_long_turn(call.replica) && holds_turn(call.replica))
    offer_turn_after(call);
}

bool signal_comes_first(const AnyCall auto& call) {
  if (call.follows()) return !next_is<frames::Entry>(call.replica);
  return unlikely(call.thread().has_held_signal) &&
         !call.replica.ring_slot().progress.is_half_made();
}

// A system call of the program's, from start to end.
void run_call(AnyCall auto& call) {
  if (unlikely(run_hooks(stage::Entered{}, call).is_done)) {
    // A hook has dealt with it.
  } else if (unlikely(signal_comes_first(call)) && !call.skippable) {
    out_of_line<end_call<Call>>(call, kNotStarted);
  } else {
    run_hooks(stage::Admitting{}, call);
    announce(call);
    const long result = dispatch(call);
    complete(call, result);
    OwedInterruption& owed = owed_interruption(call.replica);
    if (unlikely(owed.due) && !call.description.does(Action::kSigreturn)) owed = {};
    if (call.row().has(syscalls::kQuick) && likely(!call.skippable)) let_others_run(call);
    end_call(call, result);
  }
  run_hooks(stage::Left{}, call);
}

extern template void announce(Call&);
extern template long perform(Call&);
extern template long conclude(Call&, long);
extern template long dispatch(Call&);

// announce() for an event that is no system call. Returns false if a follower of another build has
// had the event on its own. Then the event ends with end_without_record(), if at all.
bool announce_event(Call& call);
void end_without_record(Call& call);

}  // namespace variants

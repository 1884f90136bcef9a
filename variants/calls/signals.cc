// The calls that set up signals. Each variant keeps its own virtual state, and the leader's kernel
// is told what it needs to know.
#include "interpose/signals.h"

#include <csignal>
#include <optional>

#include "interpose/signal_frame.h"
#include "variants/calls/frequent.h"
#include "variants/engine/pipeline.h"
#include "variants/state/virtual_pids.h"

namespace variants {
namespace {

using interpose::SignalSet;

long change_action(Call& call) {
  const int signal = call.integer(0);
  const auto action = load<interpose::SignalAction>(call.arguments[1]);
  if (call.arguments[3] != sizeof(SignalSet)) return -EINVAL;
  if (call.arguments[1] != 0 && !action) return -EFAULT;
  if (signal < 1 || signal > interpose::kSignalCount ||
      (action && (interpose::set_of(signal) & interpose::kUnblockable) != 0)) {
    return -EINVAL;
  }
  const Locked locked(call.replica);
  const interpose::SignalAction old = call.thread().process->signals.action(signal);
  if (action) set_action(call.thread(), signal, *action);
  return call.arguments[2] == 0 || store(call.arguments[2], old) ? 0 : -EFAULT;
}

long change_mask(Call& call) {
  const SignalSet old = call.thread().signals.blocked;
  if (call.arguments[3] != sizeof(SignalSet)) return -EINVAL;
  if (call.arguments[1] != 0) {
    const auto set = load<SignalSet>(call.arguments[1]);
    const int how = call.integer(0);
    if (!set) return -EFAULT;
    if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK) return -EINVAL;
    const SignalSet mask = how == SIG_BLOCK ? old | *set : how == SIG_UNBLOCK ? old & ~*set : *set;
    if (set_mask(call.thread(), mask) == kNotStarted) return kNotStarted;
  }
  return call.arguments[2] == 0 || store(call.arguments[2], old) ? 0 : -EFAULT;
}

// Makes a change of mask in the leader, and then in the followers unless a signal has come first.
template <typename Change>
long leader_first(Call& call, Change change) {
  const long result = share_result(call, call.leads() ? change() : 0);
  return call.follows() && result != kNotStarted ? change() : result;
}

// Runs a call that waits with another mask. The kernel is to read that from `real`.
long wait_with_mask(Call& call, SignalSet mask, SignalSet& real) {
  Thread& thread = call.thread();
  real = interpose::real_mask(thread, mask);
  long result = 0;
  if (call.leads()) {
    thread.signals.temporary = mask & ~interpose::kUnblockable;
    const bool had_held_signal = thread.has_held_signal;
    hold_deferred_signal(thread);
    const bool let_in =
        !had_held_signal && thread.has_held_signal &&
        (thread.signals.blocked & interpose::set_of(thread.signals.held.si_signo)) != 0;
    result = let_in ? -EINTR : perform(call);
    // The mask stays in force only for the signal that it let in.
    if (result != -EINTR) thread.signals.temporary.reset();
  }
  return conclude(call, result);
}

long wait_for_signal(Call& call) {
  const std::optional<SignalSet> set = load<SignalSet>(call.arguments[0]);
  if (call.follows() || !set) return run_once(call);
  if (const auto info = take_deferred_signal(call.thread(), *set)) {
    store(call.arguments[1], *info);
    return conclude(call, info->si_signo);
  }
  // The monitor's timers use SIGSEGV, and the program is not to get those.
  const SignalSet real = *set & ~interpose::set_of(SIGSEGV);
  call.real[0] = address_of(&real);
  return run_once(call);
}

}  // namespace

template <>
long handle<"sigaction">(Call& call) {
  return confirm_result(call, change_action(call));
}

template <>
long handle<"sigprocmask">(Call& call) {
  return leader_first(call, [&] { return change_mask(call); });
}

template <>
long handle<"sigreturn">(Call& call) {
  const long result = leader_first(call, [&] { return return_from_signal_handler(call.thread()); });
  if (result == kNotStarted) return result;
  if (failed(result)) die_by(call.replica, SIGSEGV);
  call.has_set_registers = true;
  note_return_from_handler(call.replica);
  return 0;
}

template <>
long handle<"sigaltstack">(Call& call) {
  const interpose::SignalStack old = get_signal_stack(call.thread());
  long result = 0;
  if (call.arguments[0] != 0) {
    const auto stack = load<interpose::SignalStack>(call.arguments[0]);
    result = stack ? set_signal_stack(call.thread(), *stack) : -EFAULT;
  }
  if (result == 0 && call.arguments[1] != 0 && !store(call.arguments[1], old)) result = -EFAULT;
  return confirm_result(call, result);
}

template <>
long handle<"sigpending">(Call& call) {
  const long result = perform(call);
  if (call.leads() && result == 0 && call.arguments[1] == sizeof(SignalSet)) {
    const interpose::ThreadSignals& signals = call.thread().signals;
    const SignalSet pending = load<SignalSet>(call.arguments[0]).value_or(0) | signals.deferred;
    store(call.arguments[0], pending & signals.blocked);
  }
  return conclude(call, result);
}

template <>
long handle<"sigtimedwait">(Call& call) {
  const long result = wait_for_signal(call);
  if (result > 0) run_hooks(stage::SignalAccepted{static_cast<int>(result)}, call.replica);
  return result;
}

long wait_with_mask_at(Call& call, int index) {
  const std::optional<SignalSet> mask = load<SignalSet>(call.arguments[index]);
  if (!mask) return run_once(call);
  SignalSet real = 0;
  call.real[index] = address_of(&real);
  return wait_with_mask(call, *mask, real);
}

template <>
long handle<"pselect">(Call& call) {
  struct MaskArgument {
    Address mask;
    std::size_t size;
  };
  const MaskArgument given = load<MaskArgument>(call.arguments[5]).value_or(MaskArgument{});
  const std::optional<SignalSet> mask = load<SignalSet>(given.mask);
  check_value(call, 5, mask.value_or(call.thread().signals.blocked));
  if (!mask) return run_once(call);
  SignalSet real = 0;
  const MaskArgument replaced{address_of(&real), given.size};
  call.real[5] = address_of(&replaced);
  return wait_with_mask(call, *mask, real);
}

template <>
long handle<"timer_create">(Call& call) {
  std::optional<sigevent> event = load<sigevent>(call.arguments[1]);
  if (event && event->sigev_notify == SIGEV_THREAD_ID) {
    event->_sigev_un._tid = translate_pid(event->_sigev_un._tid);
    call.real[1] = address_of(&*event);
  }
  return run_once(call);
}

// The monitor's timers have ids among the program's, which must not reach them.
template <>
long handle<"use_timer">(Call& call) {
  if (call.records()) {
    const Locked locked(call.replica);
    if (is_monitor_timer(*call.thread().process, static_cast<int>(call.real[0])))
      call.real[0] = INT32_MAX;
  }
  return run_once(call);
}

}  // namespace variants

#include "interpose/signals.h"

#include <linux/futex.h>
#include <ucontext.h>

#include <bit>
#include <utility>

#include "interpose/handler.h"
#include "interpose/isolation.h"
#include "interpose/traps.h"

namespace interpose {
namespace {

constexpr std::uint64_t kExposeTagBits = 0x800;
constexpr std::uint64_t kChildFlags = SA_NOCLDSTOP | SA_NOCLDWAIT;
// The kernel clears the others, so that programs can probe for them.
constexpr std::uint64_t kKnownFlags = kChildFlags | SA_SIGINFO | SA_ONSTACK | SA_RESTART |
                                      SA_NODEFER | std::uint32_t{SA_RESETHAND} |
                                      SignalAction::kHasRestorer | kExposeTagBits;

// The other signals whose default action dumps core. The monitor carries that action out, since the
// kernel would dump the monitor's registers for a thread that is in a call.
constexpr SignalSet kCoreSignals =
    set_of(SIGQUIT) | set_of(SIGABRT) | set_of(SIGXCPU) | set_of(SIGXFSZ);

bool dumps_core(const ProcessSignals& signals, int signal) {
  return (set_of(signal) & kCoreSignals) != 0 &&
         signals.action(signal).handler == SignalAction::kDefault;
}

siginfo_t& deferred_info(Thread& thread, int signal) {
  std::size_t index = 0;
  for (int lower = 1; lower < signal; ++lower) index += is_trap_signal(lower) ? 1 : 0;
  return thread.signals.deferred_info[index];
}

void set_real_action(int signal, Address handler, std::uint64_t flags = 0) {
  const SignalAction action{.handler = handler, .flags = flags};
  sys(SYS_rt_sigaction, signal, &action, nullptr, sizeof(SignalSet));
}

// Sets all registers and the mask in one step, so a signal that this lets in finds those registers.
[[noreturn]] void return_to(const Registers& registers, SignalSet mask) {
  constexpr greg_t kUserSegments = 0x33 | greg_t{0x2b} << 48;
  ucontext_t context{};
  context.uc_stack.ss_flags = SS_DISABLE;
  *reinterpret_cast<Registers*>(context.uc_mcontext.gregs) = registers;
  context.uc_mcontext.gregs[REG_CSGSFS] = kUserSegments;
  *reinterpret_cast<SignalSet*>(&context.uc_sigmask) = mask;
  asm volatile("mov %0, %%rsp; jmp mvx_sigreturn" : : "r"(&context) : "memory");
  __builtin_unreachable();
}

bool has_company(const Thread& thread) {
  for (std::size_t i = 0; i < thread_count(); ++i) {
    if (&thread_at(i) != &thread && thread_at(i).alive != 0) return true;
  }
  return false;
}

// For a process whose seccomp filter does not let it send signals.
void await_signal_from_timer(const Thread& thread, int signal) {
  sigevent event{};
  event.sigev_signo = signal;
  event.sigev_notify = SIGEV_THREAD_ID;
  event._sigev_un._tid = thread.real_tid;
  int timer = 0;
  const itimerspec at_once{{}, {0, 1}};
  if (failed(sys(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer))) return;
  sys(SYS_timer_settime, timer, 0, &at_once, nullptr);
  apply_real_mask(~set_of(signal));
  for (const int never = 0;;) sys(SYS_futex, &never, FUTEX_WAIT_PRIVATE, never, nullptr);
}

void put_back(Thread& thread, const siginfo_t& info) {
  if (is_trap_signal(info.si_signo)) {
    deferred_info(thread, info.si_signo) = info;
    thread.signals.deferred |= set_of(info.si_signo);
  } else if (info.si_code == SI_TKILL) {
    sys(SYS_rt_tgsigqueueinfo, thread.process->real_pid, thread.real_tid, info.si_signo, &info);
  } else {
    // This goes to the whole process. The kernel keeps the sender's details only if the caller
    // names its own thread.
    sys(SYS_rt_sigqueueinfo, thread.real_tid, info.si_signo, &info);
  }
}

}  // namespace

void start_signals(Thread& thread, SignalSet blocked, SignalSet ignored, bool ignores_signals) {
  ProcessSignals& signals = thread.process->signals;
  signals.ignores_signals = ignores_signals;
  for (int signal = 1; signal <= kSignalCount; ++signal) {
    if ((ignored & set_of(signal)) != 0)
      signals.actions[signal - 1].handler = SignalAction::kIgnore;
    if (is_trap_signal(signal) || (!ignores_signals && dumps_core(signals, signal)))
      install_handler(signal);
  }
  // Nobody will wait for a process that ignores signals's children, so the kernel is to reap them.
  if (ignores_signals) set_real_action(SIGCHLD, SignalAction::kIgnore);
  thread.signals.blocked = blocked;
  apply_real_mask(real_mask(thread, blocked));
}

void set_action(Thread& thread, int signal, SignalAction action) {
  ProcessSignals& signals = thread.process->signals;
  action.flags &= kKnownFlags;
  action.mask &= ~kUnblockable;
  signals.actions[signal - 1] = action;
  const bool handles = action.handler > SignalAction::kIgnore;
  signals.handled = (signals.handled & ~set_of(signal)) | (handles ? set_of(signal) : 0);
  if (action.handler == SignalAction::kIgnore) thread.signals.deferred &= ~set_of(signal);

  if (signals.ignores_signals || is_trap_signal(signal)) return;
  if (handles || dumps_core(signals, signal)) {
    install_handler(signal, action.flags & kChildFlags);
  } else {
    set_real_action(signal, action.handler, action.flags & kChildFlags);
  }
}

void start_taking_signals(Thread& thread) {
  ProcessSignals& signals = thread.process->signals;
  const bool has_backlog = !std::exchange(signals.relays, false);
  signals.ignores_signals = false;
  for (int signal = 1; signal <= kSignalCount; ++signal) {
    if (is_trap_signal(signal) || (set_of(signal) & kUnblockable) != 0) continue;
    // Ignoring a signal discards it. What came while the process was a follower was not for the
    // program.
    if (has_backlog) set_real_action(signal, SignalAction::kIgnore);
    set_action(thread, signal, signals.action(signal));
  }
}

void start_relaying(Thread& thread) {
  thread.process->signals.ignores_signals = thread.process->signals.relays = true;
  for (int signal = 1; signal <= kSignalCount; ++signal) install_handler(signal);
  set_real_action(SIGCHLD, SignalAction::kIgnore);
}

SignalSet ignored_signals(const Process& process) {
  SignalSet ignored = 0;
  for (int signal = 1; signal <= kSignalCount; ++signal) {
    if (process.signals.action(signal).handler == SignalAction::kIgnore) ignored |= set_of(signal);
  }
  return ignored;
}

SignalSet real_mask(const Thread& thread, SignalSet mask) {
  if (thread.process->signals.relays) return 0;
  return (thread.process->signals.ignores_signals ? ~SignalSet{0} : mask) & ~kTrapSignals;
}

long set_mask(Thread& thread, SignalSet mask) {
  mask &= ~kUnblockable;
  const SignalSet real = real_mask(thread, mask);
  if (real != real_mask(thread, thread.signals.blocked)) {
    const long result =
        interruptible_call(SYS_rt_sigprocmask, {SIG_SETMASK, address_of(&real), 0, sizeof real});
    if (result == kNotStarted) return result;
  }
  thread.signals.blocked = mask;
  hold_deferred_signal(thread);
  return 0;
}

void apply_mask(Thread& thread) {
  if (thread.process->signals.ignores_signals) return;
  apply_real_mask(real_mask(thread, thread.signals.blocked));
  hold_deferred_signal(thread);
}

SignalSet block_all_signals() {
  const SignalSet all = ~SignalSet{0};
  SignalSet before = 0;
  sys(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
  return before;
}

void apply_real_mask(SignalSet mask) {
  sys(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask);
}

bool hold_signal(Thread& thread, const siginfo_t& info, SignalSet& mask) {
  const ProcessSignals& signals = thread.process->signals;
  if (signals.relays) relay_signal(thread, info);
  if (signals.ignores_signals) return false;
  const int signal = info.si_signo;
  if (dumps_core(signals, signal)) die_by_signal(thread, signal);
  if (is_trap_signal(signal)) {
    // Here the kernel has left to us what it does for other signals.
    const Address handler = signals.action(signal).handler;
    if (thread.has_held_signal || (thread.signals.effective_mask() & set_of(signal)) != 0) {
      put_back(thread, info);
      return false;
    }
    if (handler == SignalAction::kIgnore) return false;
    if (handler == SignalAction::kDefault) die_by_signal(thread, signal);
  }
  mask |= (signals.handled | set_of(signal)) & ~kTrapSignals;
  if (thread.has_held_signal) {
    put_back(thread, info);
  } else {
    thread.signals.held = info;
    thread.has_held_signal = true;
  }
  return true;
}

std::optional<siginfo_t> take_deferred_signal(Thread& thread, SignalSet set) {
  set &= thread.signals.deferred;
  if (set == 0) return std::nullopt;
  const int signal = std::countr_zero(set) + 1;
  thread.signals.deferred &= ~set_of(signal);
  return deferred_info(thread, signal);
}

void hold_deferred_signal(Thread& thread) {
  if (thread.signals.deferred == 0) [[likely]] {
    return;
  }
  SignalSet mask = block_all_signals();
  while (!thread.has_held_signal) {
    const auto info = take_deferred_signal(thread, ~thread.signals.effective_mask());
    if (!info) break;
    hold_signal(thread, *info, mask);
  }
  apply_real_mask(mask);
}

std::optional<siginfo_t> take_held_signal(Thread& thread) {
  while (thread.has_held_signal) {
    const siginfo_t info = thread.signals.held;
    std::atomic_signal_fence(std::memory_order_seq_cst);  // Copy it before another can land.
    thread.has_held_signal = false;
    const SignalSet wanted = thread.process->signals.handled & ~thread.signals.effective_mask();
    if ((wanted & set_of(info.si_signo)) != 0) return info;
    put_back(thread, info);
    thread.signals.temporary.reset();
    apply_mask(thread);
  }
  return std::nullopt;
}

void give_back_held_signal(Thread& thread) {
  if (thread.has_held_signal) put_back(thread, thread.signals.held);
  thread.has_held_signal = false;
}

void force_signal(Thread& thread, const siginfo_t& info) {
  SignalSet mask = block_all_signals();
  give_back_held_signal(thread);
  hold_signal(thread, info, mask);
  apply_real_mask(mask);
}

void die_by_signal(const Thread& thread, int signal) {
  block_all_signals();
  set_real_action(signal, SignalAction::kDefault);
  if (failed(sys(SYS_tgkill, thread.process->real_pid, thread.real_tid, signal))) {
    await_signal_from_timer(thread, signal);
  } else if (is_isolated && has_company(thread)) {
    // Another thread could take the signal's action away, and this one would go on in the program.
    apply_real_mask(~set_of(signal));
  } else if (thread.process->real_pid != 1) {
    return_to(thread.registers, ~set_of(signal));
  }
  // Only the first process of a pid namespace survives its own signal.
  for (;;) sys(SYS_exit_group, 128 + signal);
}

}  // namespace interpose

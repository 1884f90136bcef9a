// The monitor's real signal handler does no work of its own. It saves the program's registers as
// the gate would and returns into the gate, so every event is handled on the monitor's stack, with
// the program's vector registers live and untouched.
#include "interpose/traps.h"

#include <asm/prctl.h>
#include <linux/audit.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <ucontext.h>

#include <algorithm>
#include <ctime>

#include "interpose/guest.h"
#include "interpose/handler.h"
#include "interpose/isolation.h"
#include "interpose/kernel_vdso.h"
#include "interpose/signals.h"
#include "interpose/text.h"

#pragma GCC visibility push(hidden)
extern "C" {
extern const char __ehdr_start[], __etext[];
extern const char mvx_resume[], mvx_resume_end[], mvx_sigreturn[], mvx_isolated_handler[];
extern const interpose::RealCallSite __start_mvx_real_calls[], __stop_mvx_real_calls[];
extern const char mvx_access_begin[], mvx_access_failed[];
extern const char mvx_vector_access_begin[], mvx_vector_access_failed[];
}
#pragma GCC visibility pop

namespace interpose {

Range monitor_code() { return {address_of(__ehdr_start), address_of(__etext)}; }

int access_of(const ucontext_t& context) {
  constexpr greg_t kWrite = 2;
  constexpr greg_t kFetch = 16;
  const greg_t error = context.uc_mcontext.gregs[REG_ERR];
  return (error & kWrite) != 0 ? PROT_WRITE : (error & kFetch) != 0 ? PROT_EXEC : PROT_READ;
}

namespace {

constexpr int kPerformanceEventCode = 6;  // TRAP_PERF

// The monitor's timers use SIGSEGV. Should one ever mask a real fault, that fault just happens
// again, whereas a lost SIGSYS would be a lost call.
constexpr int kTimerSignal = SIGSEGV;
constexpr int kTickCookie = 0x6d767874;
constexpr int kGlanceCookie = 0x6d767867;
constexpr int kNudgeCookie = 0x6d76786e;
constexpr long kNudgePeriod = 1'000'000;

Range between(const void* start, const void* end) { return {address_of(start), address_of(end)}; }

void divert(Thread& thread, Registers& interrupted, Event event) {
  thread.registers = interrupted;
  thread.event = event;
  thread.trapped = true;
  interrupted.rip = reinterpret_cast<Address>(mvx_gate_saved);
  interrupted.rflags &= ~(kTrapFlag | kAlignmentCheckFlag);
}

// If the thread is inside interruptible_call(), makes that return.
void cancel_call(Registers& interrupted, bool even_if_not_started) {
  for (const RealCallSite& site : std::span(__start_mvx_real_calls, __stop_mvx_real_calls)) {
    const Range call{address_of(&site.check) + site.check, address_of(&site.end) + site.end};
    const bool wound_back = interrupted.rcx == call.end;
    if (!call.contains(interrupted.rip) || (!wound_back && !even_if_not_started)) continue;
    interrupted.rax = wound_back ? kRestart : kNotStarted;
    interrupted.rip = call.end;
    return;
  }
}

// WRGSBASE and a load of %gs cannot be trapped, but the gate faults soon after.
bool gs_is_intact(const Thread& thread) {
  Address base = 0;
  sys(SYS_arch_prctl, ARCH_GET_GS, &base);
  return base == address_of(&thread);
}

[[noreturn]] void fail_in_monitor(Thread& thread, int signal, Address where) {
  if (!gs_is_intact(thread)) {
    become(thread);
    fail("the program changed %gs, which the monitor needs");
  }
  Text<80> reason;
  reason << "the monitor got signal " << signal << " at offset " << where - monitor_code().start;
  fail(reason.view());
}

void on_trap(Thread& thread, const siginfo_t& info, ucontext_t& context, bool in_monitor) {
  Registers& interrupted = registers_of(context);
  if (info.si_signo == SIGSEGV && info.si_code == SEGV_ACCERR &&
      claim_page_fault(thread, address_of(info.si_addr), access_of(context), in_monitor)) {
    return;
  }
  if (info.si_signo == SIGTRAP && info.si_code == kPerformanceEventCode && has_watchpoint) {
    if (!in_monitor) divert(thread, interrupted, Event::kWatchpoint);
  } else if (between(mvx_access_begin, mvx_access_failed).contains(interrupted.rip)) {
    interrupted.rip = address_of(mvx_access_failed);
  } else if (between(mvx_vector_access_begin, mvx_vector_access_failed).contains(interrupted.rip)) {
    interrupted.rip = address_of(mvx_vector_access_failed);
  } else if (thread.guest.is_running && !monitor_code().contains(interrupted.rip)) {
    handle_guest_trap(thread, info, interrupted);
  } else if (in_monitor && info.si_signo == SIGSYS && info.si_code == kUserDispatchCode) {
    stop_using_kernel_vdso();
    interrupted.rax = sys(info.si_syscall, interrupted.rdi, interrupted.rsi);
  } else if (in_monitor ||
             (info.si_signo == SIGSEGV && info.si_code != SI_KERNEL && !gs_is_intact(thread))) {
    fail_in_monitor(thread, info.si_signo, interrupted.rip);
  } else if (info.si_signo == SIGSYS && info.si_code == kUserDispatchCode) {
    divert(thread, interrupted,
           info.si_arch == AUDIT_ARCH_X86_64 ? Event::kCall : Event::kForeignCall);
  } else if (info.si_signo == SIGTRAP && info.si_code == TRAP_TRACE && thread.stepping) {
    divert(thread, interrupted, Event::kStep);
  } else {
    const greg_t* saved = context.uc_mcontext.gregs;
    thread.fault = {info, static_cast<std::uint64_t>(saved[REG_ERR]),
                    static_cast<std::uint64_t>(saved[REG_TRAPNO]),
                    static_cast<Address>(saved[REG_CR2])};
    divert(thread, interrupted, Event::kFault);
  }
}

void on_sent_signal(Thread& thread, const siginfo_t& info, ucontext_t& context, bool in_monitor) {
  Registers& interrupted = registers_of(context);
  if (thread.guest.main != nullptr) return;         // Only a trap signal that was sent gets here.
  if (!in_monitor) thread.registers = interrupted;  // The signal may be fatal.
  if (!hold_signal(thread, info, *reinterpret_cast<SignalSet*>(&context.uc_sigmask))) {
    thread.signals.disturbed = true;
    return;
  }
  cancel_call(interrupted, true);
  if (!thread.prompt) return;
  if (!in_monitor) return divert(thread, interrupted, Event::kInterrupt);
  thread.reenter = true;
  const Range leaving = between(mvx_resume, mvx_resume_end);
  if (leaving.contains(interrupted.rip)) interrupted.rip = leaving.start;
}

// Returns the timer or a negated errno.
int start_timer(const Thread& thread, clockid_t clock, int cookie, long period, long delay = 0) {
  constexpr long kSecond = 1'000'000'000;
  sigevent event{};
  event.sigev_value.sival_int = cookie;
  event.sigev_signo = kTimerSignal;
  event.sigev_notify = SIGEV_THREAD_ID;
  event._sigev_un._tid = thread.real_tid;
  int timer = 0;
  if (const long error = sys(SYS_timer_create, clock, &event, &timer); failed(error)) return error;
  const itimerspec schedule{{0, period},
                            {delay / kSecond, delay > 0 ? std::max(delay % kSecond, 1L) : period}};
  sys(SYS_timer_settime, timer, 0, &schedule, nullptr);
  return timer;
}

}  // namespace

void on_signal(int signal, siginfo_t* info, ucontext_t* context) {
  auto& thread =
      *reinterpret_cast<Thread*>(address_of(context->uc_stack.ss_sp) + context->uc_stack.ss_size);
  Registers& interrupted = registers_of(*context);
  const bool in_monitor = thread.event != Event::kNone || monitor_code().contains(interrupted.rip);
  const int cookie =
      signal == kTimerSignal && (info->si_code == SI_TIMER || info->si_code == SI_QUEUE)
          ? info->si_int
          : 0;

  // A filter that the monitor does not know has refused a call that it made for the program.
  const bool is_from_filter = in_monitor && signal == SIGSYS && info->si_code == kSeccompCode;
  if ((set_of(signal) & kTrapSignals) != 0 && info->si_code > 0 && !is_from_filter) {
    on_trap(thread, *info, *context, in_monitor);
  } else if (cookie == kTickCookie) {
    thread.signals.disturbed = true;
    if (thread.tick_count != nullptr)
      thread.tick_count->fetch_add(1 + info->si_overrun, std::memory_order_relaxed);
    if (!in_monitor) divert(thread, interrupted, Event::kTick);
  } else if (cookie == kGlanceCookie) {
    if (!in_monitor) divert(thread, interrupted, Event::kGlance);
  } else if (cookie == kInspectionCookie) {
    thread.signals.disturbed = true;
    inspect(thread, in_monitor ? thread.registers : interrupted, in_monitor);
  } else if (cookie == kDismissalCookie || cookie == kPlaceholderCookie) {
    retire(thread, cookie == kPlaceholderCookie);
  } else if (cookie == kNudgeCookie || cookie == kInterruptionCookie) {
    thread.signals.disturbed = true;
    cancel_call(interrupted, false);
  } else {
    on_sent_signal(thread, *info, *context, in_monitor);
  }
}

long install_handler(int signal, std::uint64_t flags) {
  // With SA_RESTART the kernel winds a restartable call back, which is how cancel_call() learns
  // that it was one. The program's own flag is applied on delivery.
  const SignalAction action{
      .handler =
          is_isolated ? address_of(mvx_isolated_handler) : reinterpret_cast<Address>(on_signal),
      .flags = flags | SA_SIGINFO | SA_ONSTACK | SA_RESTART | SignalAction::kHasRestorer,
      .restorer = address_of(mvx_sigreturn),
      .mask = ~SignalSet{0}};
  return sys(SYS_rt_sigaction, signal, &action, nullptr, sizeof(SignalSet));
}

long arm_call_trap() {
  if (is_isolated)
    return sys(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0,
               &selector_of(current_thread()));
  // Without a selector byte there is nothing that the program could flip.
  return sys(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, monitor_code().start,
             monitor_code().size(), nullptr);
}

// The kernel fires CPU timers on the way back to user mode, so a tick never lands inside a call.
void start_ticks(Thread& thread, long period) {
  thread.tick_timer = start_timer(thread, CLOCK_THREAD_CPUTIME_ID, kTickCookie, period);
}

void stop_ticks(Thread& thread) {
  if (thread.tick_timer >= 0) sys(SYS_timer_delete, thread.tick_timer);
  thread.tick_timer = -1;
}

void start_glances(Thread& thread, long period) {
  if (thread.glance_timer < 0)
    thread.glance_timer = start_timer(thread, CLOCK_MONOTONIC, kGlanceCookie, period);
}

void stop_glances(Thread& thread) {
  if (thread.glance_timer >= 0) sys(SYS_timer_delete, thread.glance_timer);
  thread.glance_timer = -1;
}

bool is_monitor_timer(const Process& process, int timer) {
  for (std::size_t i = 0; i < thread_count(); ++i) {
    const Thread& thread = thread_at(i);
    if (thread.alive != 0 && thread.process == &process && thread.tick_timer == timer) return true;
  }
  return false;
}

Nudge::Nudge(const Thread& thread, long delay)
    : timer_(start_timer(thread, CLOCK_MONOTONIC, kNudgeCookie, kNudgePeriod, delay)) {}

Nudge::~Nudge() {
  if (timer_ >= 0) sys(SYS_timer_delete, timer_);
}

}  // namespace interpose

extern "C" [[noreturn, gnu::flatten, gnu::hot]] void mvx_enter(interpose::Thread* thread) {
  if (thread->event == interpose::Event::kCall) [[likely]] {
    // What the instruction itself does.
    thread->registers.rcx = thread->registers.rip;
    thread->registers.r11 = thread->registers.rflags;
  }
  interpose::handle_event(*thread);
  thread->trapped = false;
  interpose::resume();
}

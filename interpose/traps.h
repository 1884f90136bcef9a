// How a thread comes into the monitor other than from a rewritten site, and how it leaves.
#pragma once

#include <ucontext.h>

#include <cstdint>

#include "interpose/syscalls/table.h"
#include "interpose/thread.h"

extern "C" [[noreturn]] void mvx_gate_saved();

namespace interpose {

inline constexpr long kRestart = RESULT_RESTART;         // Interrupted; SA_RESTART may repeat it.
inline constexpr long kNotStarted = RESULT_NOT_STARTED;  // A signal came first.

Range monitor_code();

inline Registers& registers_of(ucontext_t& context) {
  return *reinterpret_cast<Registers*>(context.uc_mcontext.gregs);
}
// What an instruction has wanted of the page that it has faulted on, as one of the PROT_ bits.
int access_of(const ucontext_t& context);

// The monitor's signal handler.
void on_signal(int signal, siginfo_t* info, ucontext_t* context);

// Makes the monitor's handler the real one for `signal`. `flags` may add SA_NOCLDSTOP and the like.
long install_handler(int signal, std::uint64_t flags = 0);

// Turns on Syscall User Dispatch for the calling thread.
long arm_call_trap();

// Counts a tick, and raises kTick if the program is running, for each `period` nanoseconds of the
// thread's CPU time.
void start_ticks(Thread& thread, long period);
void stop_ticks(Thread& thread);
// Raises kGlance likewise, by the wall clock, which can be much more often. It would cut a call
// short, so it has to stop before one.
void start_glances(Thread& thread, long period);
void stop_glances(Thread& thread);
// Needs the lock.
bool is_monitor_timer(const Process& process, int timer);

// Cuts short any call of this thread that blocks while the Nudge exists. The call fails with
// kRestart or EINTR, and `signals.disturbed` is set.
class Nudge {
 public:
  // It begins after `delay` nanoseconds.
  [[gnu::noinline]] explicit Nudge(const Thread& thread, long delay = 0);
  Nudge(const Nudge&) = delete;
  Nudge& operator=(const Nudge&) = delete;
  [[gnu::noinline]] ~Nudge();

 private:
  int timer_;
};

// A SIGSEGV that is queued with this value cuts a call short once, as a Nudge does.
inline constexpr int kInterruptionCookie = 0x6d767870;
// With these, it leads to retire().
inline constexpr int kDismissalCookie = 0x6d767864;
inline constexpr int kPlaceholderCookie = 0x6d767868;
// With this, it leads to inspect().
inline constexpr int kInspectionCookie = 0x6d767869;

// Whether a SIGTRAP from a performance event is the handler's, and is to raise kWatchpoint.
inline constinit bool has_watchpoint = false;

// Where interruptible_call() has been inlined. Each place is given from its own field.
struct RealCallSite {
  std::int32_t check;
  std::int32_t end;
};

// Makes a real call, which a held signal keeps from starting or from blocking.
//
// A handler that finds the thread between the check and the kernel's return sends it to the end
// with the right result. rcx tells it whether the call was started and then wound back, since
// `syscall` sets rcx.
inline long interruptible_call(std::uint32_t number, const syscalls::Arguments& arguments) {
  long result = number;
  register std::uint64_t r10 asm("r10") = arguments[3];
  register std::uint64_t r8 asm("r8") = arguments[4];
  register std::uint64_t r9 asm("r9") = arguments[5];
  asm volatile(
      "   xor %%ecx, %%ecx\n"
      "1: cmpb $0, %%gs:%c[has_held_signal]\n"
      "   jne 3f\n"
      "   syscall\n"
      "2: .pushsection .text.not_started, \"ax\"\n"
      "3: mov %[not_started], %%rax\n"
      "   jmp 2b\n"
      "   .section mvx_real_calls, \"a\"\n"
      "   .balign 4\n"
      "   .long 1b - ., 2b - .\n"
      "   .popsection"
      : "+a"(result)
      : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(r10), "r"(r8),
        "r"(r9), [has_held_signal] "i"(THREAD_HAS_HELD_SIGNAL), [not_started] "i"(kNotStarted)
      : "rcx", "r11", "cc", "memory");
  return result;
}

// Forgets what the monitor was doing, and handles the thread's event from the start.
[[noreturn]] inline void restart_event() { mvx_gate_saved(); }

// Goes back to the program, from the calling thread's `registers`.
[[noreturn, gnu::always_inline]] inline void resume() {
  asm volatile("jmp mvx_resume" : : : "memory");
  __builtin_unreachable();
}

}  // namespace interpose

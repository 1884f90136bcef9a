// The program has published its pids, so the processes that have them go on relaying signals when
// they no longer lead. If their variant is ended, they stay as placeholders, which do nothing else.
// See mvx/failover/placeholders.cc.
#include <sys/prctl.h>

#include <csignal>
#include <ctime>

#include "interpose/handler.h"
#include "interpose/signals.h"
#include "interpose/traps.h"
#include "variants/state/replica.h"

namespace variants {
namespace {

static_assert(protocol::kDismissalCookie == interpose::kDismissalCookie);
static_assert(protocol::kPlaceholderCookie == interpose::kPlaceholderCookie);

void relay_to(std::uint32_t slot, const Thread& thread, const siginfo_t& info) {
  using interpose::set_of;
  const int signal = info.si_signo;
  const interpose::SignalSet from_terminal = set_of(SIGINT) | set_of(SIGQUIT) | set_of(SIGHUP) |
                                             set_of(SIGWINCH) | set_of(SIGTSTP) | set_of(SIGTTIN) |
                                             set_of(SIGTTOU) | set_of(SIGCONT);
  // mvx gets those too, and forwards them. The leader has timers and children of its own.
  if (signal == SIGCHLD || info.si_code == SI_TIMER ||
      (info.si_code == SI_KERNEL && (from_terminal & set_of(signal)) != 0))
    return;
  const protocol::VariantSlot& leaders = the_variant.arena().slot(the_variant.run().leader, slot);
  const pid_t pid = leaders.real_pid;
  if (pid <= 0 || pid == thread.process->real_pid) return;
  if (info.si_code == SI_TKILL) {
    sys(SYS_tgkill, pid, leaders.real_tid.load(), signal);
  } else if (failed(sys(SYS_rt_sigqueueinfo, pid, signal, &info))) {
    sys(SYS_kill, pid, signal);
  }
}

// The top of the first stack stays, since `ps` reads the command line there.
void free_programs_memory() {
  constexpr std::size_t kKept = 4 * kMiB;
  const Address top = align_up(interpose::stack_top());
  for (const Address window : {the_variant.window(), settings().common_window}) {
    const Range all{window, window + protocol::kWindowSize};
    const Range kept =
        all.contains(top - kKept) ? Range{top - kKept, top} : Range{all.end, all.end};
    sys(SYS_munmap, all.start, kept.start - all.start);
    sys(SYS_munmap, kept.end, all.end - kept.end);
  }
}

[[noreturn]] void hold_place(Thread& thread) {
  const std::uint32_t slot = Replica::of(thread).process->slot;
  // This has the kernel reap its children.
  interpose::start_relaying(thread);
  interpose::stop_ticks(thread);
  interpose::stop_glances(thread);
  sys(SYS_prctl, PR_SET_PDEATHSIG, 0);
  sys(SYS_close_range, 0, ~0U, 0);
  sys(SYS_chdir, "/");
  the_variant.arena().slot(the_variant.id(), slot).is_placeholder = true;

  // The other threads have ended by the time that this has passed.
  constexpr timespec kGrace{1, 0};
  constexpr interpose::SignalSet kAll = ~interpose::SignalSet{0};
  for (bool has_memory = true;;) {
    siginfo_t info{};
    const long signal =
        sys(SYS_rt_sigtimedwait, &kAll, &info, has_memory ? &kGrace : nullptr, sizeof kAll);
    const bool is_from_mvx = signal == SIGSEGV && info.si_code == SI_QUEUE;
    if (signal > 0 && !is_from_mvx) relay_to(slot, thread, info);
    if (signal != -EAGAIN) continue;
    free_programs_memory();
    has_memory = false;
  }
}

}  // namespace
}  // namespace variants

void interpose::relay_signal(Thread& thread, const siginfo_t& info) {
  variants::relay_to(variants::Replica::of(thread).slot(), thread, info);
}

void interpose::retire(Thread& thread, bool is_last) {
  if (variants::the_variant.run().leader == variants::the_variant.id()) return;
  if (is_last) variants::hold_place(thread);
  sys(SYS_exit, 0);
}

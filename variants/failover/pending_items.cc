#include "variants/failover/pending_items.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <span>
#include <string_view>

#include "interpose/signals.h"
#include "interpose/text.h"
#include "variants/failover/semaphores.h"
#include "variants/failover/timers.h"
#include "variants/failover/tracked_state.h"
#include "variants/protocol/messages.h"
#include "variants/state/channel.h"
#include "variants/state/virtual_pids.h"

namespace variants {
namespace {

using protocol::PendingItem;

enum class Target { kProcess, kThread };

void leave(const Replica& replica, PendingItem::Kind kind, siginfo_t info,
           Target target = Target::kProcess) {
  Message message = make_message(replica, Topic::kPendingItem);
  translate_sender(info);
  message.pending_item = {
      kind, target == Target::kThread ? static_cast<pid_t>(replica.tid) : 0, info, {}};
  send(replica, message);
}

// The kernel gives a thread its own signals before its process's, but does not say which is which.
bool has_signals_of_its_own() {
  constexpr std::string_view kLabel = "SigPnd:\t";
  const ScopedDescriptor file(
      sys(SYS_openat, AT_FDCWD, "/proc/thread-self/status", O_RDONLY | O_CLOEXEC));
  std::array<char, kPageSize> storage;
  const std::string_view status(
      storage.data(),
      std::max(sys(SYS_pread64, file.get(), storage.data(), storage.size(), 0), 0L));
  const std::size_t at = status.find(kLabel);
  return at != std::string_view::npos &&
         !interpose::begins(interpose::after(status, at + kLabel.size()), "0000000000000000");
}

bool reap_child(siginfo_t& info) {
  return sys(SYS_waitid, P_ALL, 0, &info, WEXITED | WNOHANG, nullptr) == 0 && info.si_pid != 0;
}

// The old leader had a zombie child. The successor's copy of that child has been reaped, so a new
// child ends in the same way, and takes over its pid for the program.
void make_zombie(Replica& replica, const siginfo_t& death) {
  const long child = sys(SYS_clone, SIGCHLD);
  if (child == 0) {
    if (death.si_code == CLD_EXITED) sys(SYS_exit_group, death.si_status);
    sys(SYS_prctl, PR_SET_DUMPABLE, 0);
    replica.thread.process->real_pid = replica.thread.real_tid =
        static_cast<pid_t>(sys(SYS_gettid));
    interpose::die_by_signal(replica.thread, death.si_status);
  }
  if (failed(child)) return;
  siginfo_t info{};
  sys(SYS_waitid, P_PID, child, &info, WEXITED | WNOWAIT, nullptr);
  // If the program has not had the first child's SIGCHLD, that is among the pending signals.
  const interpose::SignalSet signal = interpose::set_of(SIGCHLD);
  const timespec at_once{};
  sys(SYS_rt_sigtimedwait, &signal, nullptr, &at_once, sizeof signal);

  Message message = make_message(replica, Topic::kAlias);
  message.alias = {death.si_pid, static_cast<pid_t>(child)};
  ask(replica, message);
}

void queue_again(const Thread& thread, PendingItem signal) {
  translate_sender(signal.info);
  const pid_t pid = thread.process->real_pid;
  const pid_t tid = translate_pid(signal.tid);
  const int number = signal.info.si_signo;
  if (signal.info.si_code == SI_TKILL) {
    sys(SYS_tgkill, pid, tid, number);
  } else if (signal.tid == 0 ||
             failed(sys(SYS_rt_tgsigqueueinfo, pid, tid, number, &signal.info))) {
    sys(SYS_rt_sigqueueinfo, thread.real_tid, number, &signal.info);
  }
}

}  // namespace

void leave_pending_items(Replica& replica) {
  // It came before those that are still queued, and the kernel has chosen this thread for it.
  Thread& thread = replica.thread;
  if (thread.has_held_signal)
    leave(replica, PendingItem::Kind::kSignal, thread.signals.held, Target::kThread);
  thread.has_held_signal = false;

  const interpose::SignalSet all = ~interpose::kTrapSignals;
  const timespec at_once{};
  siginfo_t info{};
  await_due_timers();
  for (;;) {
    const bool is_own = has_signals_of_its_own();
    if (sys(SYS_rt_sigtimedwait, &all, &info, &at_once, sizeof all) <= 0) break;
    if (comes_again_in_successor(info)) continue;
    leave(replica, PendingItem::Kind::kSignal, info,
          is_own || info.si_code == SI_TKILL ? Target::kThread : Target::kProcess);
  }
  while (reap_child(info)) leave(replica, PendingItem::Kind::kChild, info);
}

void leave_adjustments(const Replica& replica) {
  const TrackedState& state = tracked_state(replica);
  for (const SemaphoreUse& use : std::span(state.semaphores).first(state.semaphore_count)) {
    if (const auto adjustment = give_up_adjustment(use)) {
      Message message = make_message(replica, Topic::kPendingItem);
      message.pending_item = {PendingItem::Kind::kSemaphore, 0, {}, *adjustment};
      send(replica, message);
    }
  }
}

void reap_early_leavers() {
  siginfo_t info{};
  while (reap_child(info)) {
  }
}

void take_pending_items(Replica& replica) {
  const ScopedDescriptor file(fetch(make_message(replica, Topic::kFetchPendingItems)));
  for (const PendingItem::Kind kind :
       {PendingItem::Kind::kChild, PendingItem::Kind::kSignal, PendingItem::Kind::kSemaphore}) {
    PendingItem pending_item{};
    for (std::size_t at = 0; sys(SYS_pread64, file.get(), &pending_item, sizeof pending_item, at) ==
                             sizeof pending_item;
         at += sizeof pending_item) {
      if (pending_item.kind != kind) continue;
      if (kind == PendingItem::Kind::kChild) make_zombie(replica, pending_item.info);
      if (kind == PendingItem::Kind::kSignal) queue_again(replica.thread, pending_item);
      if (kind == PendingItem::Kind::kSemaphore) take_adjustment(pending_item.adjustment);
    }
  }
}

}  // namespace variants

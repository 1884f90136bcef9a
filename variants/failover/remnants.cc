#include "variants/failover/remnants.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "interpose/signals.h"
#include "variants/channel.h"
#include "variants/failover/pids.h"

namespace variants {
namespace {

using protocol::Remnant;

void leave(const Replica& replica, Remnant::Kind kind, siginfo_t info) {
  protocol::Message message = make_message(replica, protocol::Topic::kRemnant);
  translate_sender(info);
  message.remnant = {kind, static_cast<pid_t>(replica.tid), info};
  send(replica, message);
}

// The heir's counterpart of the child has been reaped, so another ends in its place.
void raise_the_dead(Replica& replica, const siginfo_t& death) {
  const long child = sys(SYS_fork);
  if (child == 0) {
    if (death.si_code == CLD_EXITED) sys(SYS_exit_group, death.si_status);
    sys(SYS_prctl, PR_SET_DUMPABLE, 0);
    replica.thread.process->real_pid = replica.thread.real_tid =
        static_cast<pid_t>(sys(SYS_getpid));
    interpose::die_by_signal(replica.thread, death.si_status);
  }
  if (failed(child)) return;
  siginfo_t info{};
  sys(SYS_waitid, P_PID, child, &info, WEXITED | WNOWAIT, nullptr);
  // If the program has not had the first child's SIGCHLD, that is among the pending signals.
  const interpose::SignalSet signal = interpose::set_of(SIGCHLD);
  const timespec at_once{};
  sys(SYS_rt_sigtimedwait, &signal, nullptr, &at_once, sizeof signal);

  protocol::Message message = make_message(replica, protocol::Topic::kAlias);
  message.alias = {death.si_pid, static_cast<pid_t>(child)};
  ask(replica, message);
}

void queue_again(const Thread& thread, Remnant signal) {
  translate_sender(signal.info);
  if (signal.info.si_code == SI_TKILL) {
    sys(SYS_tgkill, thread.process->real_pid, translate_pid(signal.tid), signal.info.si_signo);
  } else {
    sys(SYS_rt_sigqueueinfo, thread.real_tid, signal.info.si_signo, &signal.info);
  }
}

}  // namespace

void leave_remnants(Replica& replica) {
  give_back_held_signal(replica.thread);
  const interpose::SignalSet all = ~interpose::kTrapSignals;
  const timespec at_once{};
  siginfo_t info{};
  while (sys(SYS_rt_sigtimedwait, &all, &info, &at_once, sizeof all) > 0)
    leave(replica, Remnant::Kind::kSignal, info);
  while (sys(SYS_waitid, P_ALL, 0, &info, WEXITED | WNOHANG, nullptr) == 0 && info.si_pid != 0) {
    leave(replica, Remnant::Kind::kChild, info);
  }
}

void take_remnants(Replica& replica) {
  const interpose::ScopedDescriptor file(
      fetch(replica, make_message(replica, protocol::Topic::kFetchRemnants)));
  for (const Remnant::Kind kind : {Remnant::Kind::kChild, Remnant::Kind::kSignal}) {
    Remnant remnant{};
    for (std::size_t at = 0;
         sys(SYS_pread64, file.get(), &remnant, sizeof remnant, at) == sizeof remnant;
         at += sizeof remnant) {
      if (remnant.kind != kind) continue;
      kind == Remnant::Kind::kChild ? raise_the_dead(replica, remnant.info)
                                    : queue_again(replica.thread, remnant);
    }
  }
}

}  // namespace variants

#include "mvx/process/signal_relay.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "mvx/base/error.h"

namespace mvx {
namespace {

bool is_stop_request(int signal) {
  return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

bool is_for_program(const signalfd_siginfo& info, const ProcessTable& processes, pid_t target) {
  const auto signal = static_cast<int>(info.ssi_signo);
  const auto sender = static_cast<pid_t>(info.ssi_pid);
  if (sender == getpid()) return false;  // Such as SIGPIPE from our own write.
  // If the program has signalled its group or its parent, it must not get that signal back.
  if (processes.find(sender)) return false;
  if (info.ssi_code != SI_KERNEL) return true;
  // A terminal signals the whole foreground group, but on hanging up only the session's leader.
  const bool from_terminal = signal == SIGINT || signal == SIGQUIT || signal == SIGWINCH ||
                             is_stop_request(signal) ||
                             ((signal == SIGHUP || signal == SIGCONT) && getsid(0) != getpid());
  return !from_terminal || getpgid(target) != getpgrp();
}

}  // namespace

void obey_signals_as_init() {
  if (getpid() != 1) return;
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM}) {
    if (signal(number, [](int received) { _exit(128 + received); }) == SIG_IGN)
      signal(number, SIG_IGN);
  }
}

SignalRelay::SignalRelay() {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  signals_ =
      Descriptor(check(signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK), "cannot make a signalfd"));
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void SignalRelay::forward(const ProcessTable& processes, unsigned leader) {
  for (signalfd_siginfo info{}; read(signals_.get(), &info, sizeof info) == sizeof info;) {
    const auto signal = static_cast<int>(info.ssi_signo);
    if (signal == SIGCHLD) continue;
    asked_to_stop_ = is_stop_request(signal);
    const std::vector<pid_t> pids = processes.pids(leader);
    if (!pids.empty() && is_for_program(info, processes, pids.front()))
      processes.send_signal(pids.front(), signal);
  }
}

void SignalRelay::reap(const std::function<void(pid_t, int)>& on_status) {
  int status = 0;
  for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
    if (!WIFSTOPPED(status)) {
      on_status(child, status);
    } else if (std::exchange(asked_to_stop_, false)) {
      raise(SIGSTOP);
    }
  }
}

}  // namespace mvx

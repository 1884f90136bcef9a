#include "variants/report/crashes.h"

#include <csignal>

namespace variants {

using interpose::set_of;

int crash_raised_by(const Call& call) {
  if (!call.description.does(Action::kKill)) return 0;
  const int signal = call.value_of(Meaning::kSignalNumber);
  const bool names_thread = call.description.arguments[0].is(syscalls::Purpose::kThreadId);
  const VirtualPid self = names_thread ? call.replica.tid : call.replica.process->pid;
  const bool is_crash =
      call.integer(0) == static_cast<int>(self) && signal >= 1 &&
      signal <= interpose::kSignalCount &&
      (set_of(signal) & (interpose::kTrapSignals | set_of(SIGABRT) | set_of(SIGKILL))) != 0;
  return is_crash ? signal : 0;
}

bool is_fatal(const Thread& thread, int signal) {
  return thread.process->signals.action(signal).handler == 0;
}

}  // namespace variants

// How the coordinator gets the attention of a thread's monitor.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

namespace mvx {

// It is lost if the thread has a SIGSEGV pending, so the caller has to repeat it.
inline void signal_monitor(pid_t pid, pid_t tid, int cookie) {
  siginfo_t info{};
  info.si_signo = SIGSEGV;
  info.si_code = SI_QUEUE;
  info.si_int = cookie;
  syscall(SYS_rt_tgsigqueueinfo, pid, tid, SIGSEGV, &info);
}

}  // namespace mvx

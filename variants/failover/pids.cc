#include "variants/failover/pids.h"

#include <sys/signalfd.h>
#include <sys/wait.h>

#include "interpose/program_memory.h"
#include "variants/descriptor_table.h"

namespace variants {
namespace {

const protocol::Handover& handover() { return the_variant.run().handover; }

// Whether a positive number in that argument names a group.
bool names_group(const Call& call, int index) {
  return (call.number == SYS_setpgid && index == 1) ||
         (call.number == SYS_waitid && call.integer(0) == P_PGID);
}

// These have a first argument that says what the second is.
bool names_pid(const Call& call) {
  if (call.number == SYS_waitid) return call.integer(0) == P_PID || call.integer(0) == P_PGID;
  if (call.number == SYS_getpriority || call.number == SYS_setpriority)
    return call.integer(0) != PRIO_USER;
  return true;
}

bool is_fcntl(const Call& call, int command) {
  return call.number == SYS_fcntl && call.integer(1) == command;
}

void translate_at(Address place) {
  if (const auto pid = interpose::load<pid_t>(place)) interpose::store(place, translate_pid(*pid));
}

}  // namespace

pid_t translate_pid(pid_t pid) { return handover().translate(pid); }

void translate_arguments(Call& call) {
  if (is_fcntl(call, F_SETOWN_EX) &&
      interpose::copy_from_program(&call.real_owner, call.arguments[2], sizeof call.real_owner)) {
    call.real_owner.pid = translate_pid(call.real_owner.pid);
    call.real[2] = interpose::address_of(&call.real_owner);
  }
  for (const int i : call.description.pids) {
    const pid_t pid = call.integer(i);
    if (pid == 0 || pid == -1 || pid == INT32_MIN || !names_pid(call)) continue;
    if (pid < 0) {
      call.real[i] = -handover().translate(-pid, handover().group);
    } else {
      call.real[i] =
          names_group(call, i) ? handover().translate(pid, handover().group) : translate_pid(pid);
    }
  }
}

long translate_result(const Call& call, long result) {
  if (failed(result)) return result;
  for (const int i : call.description.after_call) {
    if (call.description.arguments[i].kind != syscalls::Kind::kOutSiginfo) continue;
    if (auto info = interpose::load<siginfo_t>(call.arguments[i])) {
      translate_sender(*info);
      interpose::store(call.arguments[i], *info);
    }
  }
  if (is_fcntl(call, F_GETOWN_EX)) translate_at(call.arguments[2] + offsetof(f_owner_ex, pid));
  if (call.number == SYS_read && is_signalfd(call.replica, call.integer(0))) {
    for (long at = 0; at < result; at += sizeof(signalfd_siginfo))
      translate_at(call.arguments[1] + at + offsetof(signalfd_siginfo, ssi_pid));
  }
  if (!call.description.has(syscalls::kReturnsPid)) return result;
  const auto pid = static_cast<pid_t>(result);
  if (call.number == SYS_getpgrp || call.number == SYS_getpgid)
    return handover().translate(pid, handover().group);
  return call.number == SYS_getsid ? handover().translate(pid, handover().session)
                                   : translate_pid(pid);
}

void translate_sender(siginfo_t& info) {
  const bool has_sender = info.si_signo == SIGCHLD || info.si_code == SI_USER ||
                          info.si_code == SI_QUEUE || info.si_code == SI_TKILL;
  if (has_sender) info.si_pid = translate_pid(info.si_pid);
}

}  // namespace variants

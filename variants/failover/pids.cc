#include "variants/failover/pids.h"

#include <linux/sockios.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "interpose/program_memory.h"
#include "interpose/syscalls/meanings.h"
#include "variants/arguments.h"
#include "variants/descriptor_table.h"
#include "variants/failover/pids_in_proc.h"

namespace variants {
namespace {

// A clock's id has the complement of the pid, above three bits for its kind.
constexpr int kClockPidShift = 3;
constexpr int kClockKinds = 7;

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

bool is_ioctl(const Call& call, std::uint32_t request) {
  return call.number == SYS_ioctl && call.amount(1) == request;
}

void translate_in_copy(Call& call, int index, std::size_t size, std::size_t pid_offset) {
  if (!interpose::copy_from_program(call.translated.data(), call.arguments[index], size)) return;
  call.real[index] = interpose::address_of(call.translated.data());
  translate_at(call.real[index] + pid_offset);
}

template <typename Visit>
void for_each_credentials(const msghdr& message, Visit visit) {
  for_each_control_message(message, [&](Address start, const auto& part) {
    if (part.level == SOL_SOCKET && part.type == SCM_CREDENTIALS) visit(start + sizeof part);
  });
}

// The kernel lets a process name only itself.
void translate_sent_credentials(Call& call) {
  auto& message = *reinterpret_cast<msghdr*>(call.translated.data());
  message = interpose::load<msghdr>(call.arguments[1]).value_or(msghdr{});
  const std::span control = std::span(call.translated).subspan(sizeof message);
  if (message.msg_controllen == 0 || message.msg_controllen > control.size() ||
      !interpose::copy_from_program(control.data(), interpose::address_of(message.msg_control),
                                    message.msg_controllen))
    return;
  message.msg_control = control.data();
  for_each_credentials(message, translate_at);
  call.real[1] = interpose::address_of(&message);
}

// The kernel may have noted this pid under any earlier leader.
void make_known_at(Address place) {
  const protocol::Arena& arena = the_variant.arena();
  const pid_t real = interpose::load<pid_t>(place).value_or(0);
  for (std::uint32_t slot = 0; real > 0 && slot < arena.slots_used(); ++slot) {
    for (unsigned variant = 0; variant < arena.geometry().variant_count; ++variant) {
      if (arena.slot(variant, slot).real_tid == real) interpose::store(place, arena.ring(slot).tid);
    }
  }
}

void translate_stored_pids(const Call& call, long result) {
  if (is_fcntl(call, F_GETOWN_EX)) translate_at(call.arguments[2] + offsetof(f_owner_ex, pid));
  if (is_ioctl(call, FIOGETOWN) || is_ioctl(call, SIOCGPGRP)) translate_at(call.arguments[2]);
  if (is_fcntl(call, F_GETLK) || is_fcntl(call, F_OFD_GETLK))
    make_known_at(call.arguments[2] + offsetof(flock, l_pid));
  if (call.number == SYS_getsockopt && call.integer(1) == SOL_SOCKET &&
      call.integer(2) == SO_PEERCRED)
    make_known_at(call.arguments[3]);
  if (call.number == SYS_recvmsg || call.number == SYS_recvmmsg) {
    for (long i = 0; i < (call.number == SYS_recvmsg ? 1 : result); ++i) {
      for_each_credentials(
          interpose::load<msghdr>(call.arguments[1] + i * sizeof(mmsghdr)).value_or(msghdr{}),
          make_known_at);
    }
  }
}

}  // namespace

pid_t translate_pid(pid_t pid) { return handover().translate(pid); }

std::optional<std::uint32_t> slot_of(pid_t known) {
  const protocol::Arena& arena = the_variant.arena();
  for (std::uint32_t slot = 0; known > 0 && slot < arena.slots_used(); ++slot) {
    if (arena.ring(slot).tid == known && arena.slot(the_variant.id(), slot).real_tid > 0)
      return slot;
  }
  return std::nullopt;
}

pid_t own_tid_of(pid_t known) {
  const std::optional<std::uint32_t> slot = slot_of(known);
  return slot ? the_variant.arena().slot(the_variant.id(), *slot).real_tid.load() : 0;
}

std::optional<CpuClock> parse_cpu_clock(clockid_t clock) {
  constexpr int kOfDescriptor = 3;
  constexpr int kOfThread = 4;
  if (clock >= 0 || (clock & kClockKinds) == kOfDescriptor) return std::nullopt;
  return CpuClock{~(clock >> kClockPidShift), (clock & kOfThread) != 0};
}

void translate_arguments(Call& call) {
  if (is_fcntl(call, F_SETOWN_EX))
    translate_in_copy(call, 2, sizeof(f_owner_ex), offsetof(f_owner_ex, pid));
  if (is_ioctl(call, FIOSETOWN) || is_ioctl(call, SIOCSPGRP))
    translate_in_copy(call, 2, sizeof(pid_t), 0);
  if (call.number == SYS_sendmsg) translate_sent_credentials(call);
  if (call.description.arguments[0].meaning == syscalls::Meaning::kClockId) {
    if (const std::optional<CpuClock> clock = parse_cpu_clock(call.integer(0)))
      call.real[0] =
          ~translate_pid(clock->pid) * (1 << kClockPidShift) | (call.integer(0) & kClockKinds);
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
  translate_stored_pids(call, result);
  if (call.description.leaves == syscalls::Leaves::kCpuTime) continue_cpu_times(call);
  if (call.number == SYS_readlink || call.number == SYS_readlinkat)
    return name_known_pid_in_link(call, result);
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
                          info.si_code == SI_QUEUE || info.si_code == SI_MESGQ ||
                          info.si_code == SI_TKILL;
  if (has_sender) info.si_pid = translate_pid(info.si_pid);
}

}  // namespace variants

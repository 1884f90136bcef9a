// Small wrappers for the system calls that several folders make.
#pragma once

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>
#include <chrono>

#include "mvx/base/descriptor.h"
#include "mvx/base/error.h"

namespace mvx {

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::nanoseconds;

inline std::int64_t to_nanoseconds(timespec time) {
  return time.tv_sec * std::nano::den + time.tv_nsec;
}

inline std::int64_t nanoseconds_on(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return to_nanoseconds(now);
}

inline rlimit limit_on(int resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit;
}

// These two set errno if they fail.
inline Descriptor open_pidfd(pid_t pid) { return Descriptor(syscall(SYS_pidfd_open, pid, 0)); }
inline bool signal_pidfd(const Descriptor& pidfd, int signal) {
  return syscall(SYS_pidfd_send_signal, pidfd.get(), signal, nullptr, 0) == 0;
}

inline std::array<Descriptor, 2> make_socket_pair() {
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "cannot make a socket");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

}  // namespace mvx

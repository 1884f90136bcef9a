#include "variants/builds/call_classes.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "variants/signal_delivery.h"

namespace variants {
namespace {

using protocol::Pseudo;
using enum CallClass;

CallClass class_of_pseudo_call(Pseudo what) {
  switch (what) {
    case Pseudo::kRdtsc:
    case Pseudo::kRdtscp:
    case Pseudo::kDetour:
      return kProbe;
    case Pseudo::kCpuid:
    case Pseudo::kFunction:
    case Pseudo::kNothing:
      return kOwn;
    default:
      return kStrict;
  }
}

CallClass class_of_futex(int operation) {
  switch (operation & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
      return kSleep;
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
      return kWake;
    default:
      return kStrict;
  }
}

CallClass class_of_prctl(int option) {
  switch (option) {
    case PR_SET_NAME:
    case PR_SET_VMA:
    case PR_SET_THP_DISABLE:
    case PR_SET_TIMERSLACK:
      return kOwn;
    case PR_GET_NAME:
    case PR_GET_DUMPABLE:
    case PR_GET_THP_DISABLE:
    case PR_GET_NO_NEW_PRIVS:
    case PR_CAPBSET_READ:
      return kProbe;
    default:
      return kStrict;
  }
}

CallClass probe_if(bool only_looks) { return only_looks ? kProbe : kStrict; }

[[gnu::noinline]] CallClass class_of_call(std::uint32_t number,
                                          const syscalls::Arguments& arguments) {
  const auto integer = [&](std::size_t index) { return static_cast<int>(arguments[index]); };
  // clang-format off
  switch (number) {
    case SYS_munmap: case SYS_mprotect: case SYS_brk: case SYS_mremap: case SYS_madvise:
    case SYS_mincore: case SYS_rt_sigaction: case SYS_rt_sigprocmask: case SYS_rt_sigreturn:
    case SYS_sigaltstack: case SYS_arch_prctl: case SYS_set_tid_address: case SYS_set_robust_list:
    case SYS_get_robust_list:
      return kOwn;
    case SYS_fadvise64: case SYS_readahead: case SYS_mlock: case SYS_mlock2: case SYS_munlock:
    case SYS_mlockall: case SYS_munlockall: case SYS_sched_yield: case SYS_sched_setaffinity:
      return kHint;
    case SYS_clock_gettime:
      return static_cast<unsigned>(integer(0)) <= CLOCK_TAI ? kClock : kProbe;
    case SYS_gettimeofday: case SYS_time:
      return kClock;
    case SYS_getpid: case SYS_gettid: case SYS_getppid: case SYS_getpgrp: case SYS_getpgid:
    case SYS_getsid: case SYS_getuid: case SYS_geteuid: case SYS_getgid: case SYS_getegid:
    case SYS_getresuid: case SYS_getresgid: case SYS_getgroups: case SYS_capget: case SYS_getrandom:
    case SYS_uname: case SYS_sysinfo: case SYS_getrusage: case SYS_times: case SYS_getcpu:
    case SYS_clock_getres: case SYS_sched_getaffinity: case SYS_sched_getparam:
    case SYS_sched_getscheduler: case SYS_sched_get_priority_max: case SYS_sched_get_priority_min:
    case SYS_getpriority: case SYS_getcwd: case SYS_newfstatat: case SYS_statx: case SYS_statfs:
    case SYS_fstatfs: case SYS_faccessat: case SYS_faccessat2: case SYS_readlinkat:
    case SYS_getxattr: case SYS_lgetxattr: case SYS_fgetxattr: case SYS_listxattr:
    case SYS_llistxattr: case SYS_flistxattr: case SYS_getsockname: case SYS_getpeername:
    case SYS_getsockopt: case SYS_pread64: case SYS_membarrier:
      return kProbe;
    case SYS_nanosleep: case SYS_clock_nanosleep:
      return kSleep;
    case SYS_read: case SYS_readv:
      return kRead;
    case SYS_write: case SYS_writev:
      return kWrite;
    // clang-format on
    case SYS_recvfrom:
      return (integer(3) & ~MSG_DONTWAIT) == 0 && arguments[4] == 0 ? kRead : kStrict;
    case SYS_sendto:
      return (integer(3) & ~(MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE)) == 0 && arguments[4] == 0
                 ? kWrite
                 : kStrict;
    case SYS_mmap:
      if ((integer(3) & MAP_ANONYMOUS) != 0) return kOwn;
      return probe_if((integer(3) & MAP_SHARED) == 0 || (integer(2) & PROT_WRITE) == 0);
    case SYS_openat:
      return probe_if(opens_for_reading(integer(2)));
    case SYS_prlimit64:
      return probe_if(arguments[2] == 0);
    case SYS_lseek:
      return probe_if(arguments[1] == 0 && integer(2) == SEEK_CUR);
    case SYS_fcntl:
      return probe_if(integer(1) == F_GETFD || integer(1) == F_GETFL);
    case SYS_ioctl:
      return probe_if(integer(1) == TCGETS || integer(1) == TIOCGWINSZ);
    case SYS_futex:
      return class_of_futex(integer(1));
    case SYS_prctl:
      return class_of_prctl(integer(0));
    default:
      return syscalls::describe(number, arguments).where == syscalls::Where::kRefused ? kOwn
                                                                                      : kStrict;
  }
}

}  // namespace

const syscalls::Description& description_of(const protocol::Entry& entry) {
  return entry.number > UINT32_MAX ? kPseudoCall
                                   : syscalls::describe(entry.number, entry.arguments);
}

CallClass class_of(const protocol::Entry& entry, std::uint16_t detail) {
  if (entry.number > UINT32_MAX) return class_of_pseudo_call(Pseudo{entry.number});
  // The kernel would move data that no follower sees, so both builds are made to fall back.
  if ((detail & protocol::kLoads) != 0 || entry.number == SYS_copy_file_range) return kOwn;
  return class_of_call(entry.number, entry.arguments);
}

bool is_fence(const protocol::Entry& entry) {
  if (entry.number > UINT32_MAX) return true;
  const syscalls::Description& description = description_of(entry);
  const syscalls::Family family = syscalls::find_syscall(entry.number).family;
  if (description.has(syscalls::kWaits))
    return entry.number != SYS_fsync && entry.number != SYS_fdatasync;
  return entry.number == SYS_exit || entry.number == SYS_accept4 ||
         (family == syscalls::Family::kProcess && description.has(syscalls::kSensitive));
}

bool locks(const protocol::Entry& entry) {
  const auto command = static_cast<int>(entry.arguments[1]);
  return entry.number == SYS_flock ||
         (entry.number == SYS_fcntl &&
          (command == F_SETLK || command == F_SETLKW || command == F_OFD_SETLK ||
           command == F_OFD_SETLKW || command == F_SETLEASE));
}

bool opens_for_reading(int flags) {
  return (flags & O_ACCMODE) == O_RDONLY && (flags & (O_CREAT | O_TRUNC)) == 0;
}

Address pair_made_by(const Call& call) {
  if (call.number == SYS_pipe || call.number == SYS_pipe2) return call.arguments[0];
  return call.number == SYS_socketpair ? call.arguments[3] : 0;
}

}  // namespace variants

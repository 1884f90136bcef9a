#include "variants/sandbox/confinement.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <initializer_list>

#include "variants/engine/call.h"
#include "variants/sandbox/bpf.h"

namespace variants {
namespace {

// These act on the caller, or on its descriptors. All of those are its own memory, files that are
// open for reading, or connected to the coordinator.
constexpr std::uint16_t kOnItself[] = {
    SYS_futex,         SYS_rt_sigreturn, SYS_mmap,       SYS_mprotect,        SYS_munmap,
    SYS_mremap,        SYS_madvise,      SYS_mincore,    SYS_rt_sigaction,    SYS_rt_sigprocmask,
    SYS_sigaltstack,   SYS_prctl,        SYS_arch_prctl, SYS_set_robust_list, SYS_getpid,
    SYS_gettid,        SYS_getrlimit,    SYS_capset,     SYS_clock_gettime,   SYS_timer_create,
    SYS_timer_settime, SYS_timer_delete, SYS_pause,      SYS_sched_yield,     SYS_restart_syscall,
    SYS_exit,          SYS_exit_group,   SYS_execveat,   SYS_memfd_create,    SYS_close,
    SYS_lseek,         SYS_fstat,        SYS_ftruncate,  SYS_fallocate,       SYS_pread64,
    SYS_preadv,        SYS_write,        SYS_pwrite64,   SYS_sendto,          SYS_sendmsg,
    SYS_recvmsg};

}  // namespace

long confine_follower(bool opens_files) {
  constexpr std::uint32_t kDeny = SECCOMP_RET_ERRNO | EPERM;
  std::array<sock_filter, 560> room;
  bpf::Writer rules(room, kDeny);
  for (const std::uint16_t number : kOnItself) rules.allow(number);
  if (is_isolated) rules.allow_all({SYS_pkey_alloc, SYS_pkey_mprotect, SYS_fstatfs});
  for (const syscalls::Syscall& row : syscalls::all_syscalls()) {
    if (row.description.where == syscalls::Where::kEach ||
        (opens_files && row.description.has(syscalls::kHarmless)))
      rules.allow(row.number);
  }
  constexpr std::uint32_t kOfThreads = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND |
                                       CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS |
                                       CLONE_CHILD_CLEARTID;
  for (const std::uint32_t signal : {0, SIGCHLD})
    rules.allow(SYS_clone, {{0, signal, ~kOfThreads}});
  // All but RLIMIT_CORE, since a core dump is a file.
  for (const std::uint32_t resource : {RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_DATA, RLIMIT_STACK,
                                       RLIMIT_NPROC, RLIMIT_NOFILE, RLIMIT_AS}) {
    rules.allow(SYS_setrlimit, {{0, resource}});
    rules.allow(SYS_prlimit64, {{0, 0}, {1, resource}});
  }
  // F_SETOWN would send signals, and others would notice a lock.
  for (const std::uint32_t request : {F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL})
    rules.allow(SYS_fcntl, {{1, request}});
  // A datagram socket could send to any name.
  for (const std::uint32_t type : {SOCK_STREAM, SOCK_SEQPACKET})
    rules.allow(SYS_socketpair, {{1, type, ~std::uint32_t{SOCK_CLOEXEC | SOCK_NONBLOCK}}});
  if (opens_files) {
    rules.allow(SYS_open, {{1, O_RDONLY, O_ACCMODE | O_CREAT | O_TRUNC}});
    rules.allow(SYS_openat, {{2, O_RDONLY, O_ACCMODE | O_CREAT | O_TRUNC}});
    rules.allow(SYS_prlimit64, {{0, 0}});
  }
  const bpf::Code code = rules.otherwise(kDeny);
  const sock_fprog program{static_cast<std::uint16_t>(code.size()), room.data()};
  sys(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (settings().fatal_calls[SYS_seccomp])
    return sys(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program, 0, 0);
  // Older kernels would otherwise turn on costly defences against speculation.
  return sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program);
}

}  // namespace variants

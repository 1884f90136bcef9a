#include "variants/sandbox/own_calls.h"

#include <asm/prctl.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "interpose/syscalls/numbers.h"
#include "variants/engine/call.h"

namespace variants {
namespace {

// A call as a program would typically make it, to try a filter on.
struct Sample {
  std::uint32_t number;
  Arguments arguments{};
};

constexpr std::uint64_t kPointer = 0x7f12'3456'7000;
constexpr std::uint64_t kDescriptor = 499;
constexpr auto kHere = static_cast<std::uint64_t>(AT_FDCWD);
constexpr std::uint64_t kThreadFlags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND |
                                       CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS |
                                       CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
using syscalls::kNamespaceFlags;
constexpr Sample kOpening{SYS_openat, {kHere, kPointer, O_RDONLY | O_CLOEXEC}};

constexpr Sample kLoading[] = {
    kOpening,
    {SYS_mmap, {kPointer, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, kDescriptor}}};

constexpr Sample kHandover[] = {
    kOpening,
    {SYS_clone, {CLONE_VM | CLONE_FILES | CLONE_FS, kPointer}},
    {SYS_clone, {SIGCHLD}},
    {SYS_kill, {2, SIGKILL}},
    {SYS_tgkill, {2, 2, SIGUSR1}},
    {SYS_rt_sigqueueinfo, {2, SIGUSR1, kPointer}},
    {SYS_rt_sigtimedwait, {kPointer, kPointer, kPointer, 8}},
    {SYS_wait4, {2}},
    {SYS_waitid},
    {SYS_setpgid},
    {SYS_setitimer},
    {SYS_setrlimit},
    {SYS_umask},
    {SYS_fchdir, {kDescriptor}},
    {SYS_poll, {kPointer, 1}},
    {SYS_sendmsg, {kDescriptor, kPointer, MSG_NOSIGNAL}},
    {SYS_fcntl, {kDescriptor, F_DUPFD}},
    {SYS_fcntl, {kDescriptor, F_SETLK, kPointer}},
    {SYS_dup3, {kDescriptor, 3}},
    {SYS_close_range},
    {SYS_epoll_ctl, {kDescriptor}},
    {SYS_memfd_create, {kPointer, MFD_CLOEXEC}},
    {SYS_ftruncate, {kDescriptor}},
    {SYS_lseek, {kDescriptor}},
    {SYS_pread64, {kDescriptor, kPointer, 4096}},
    {SYS_pwrite64, {kDescriptor, kPointer, 4096}},
    {SYS_mmap, {kPointer, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, kDescriptor}}};

bool allows(bpf::Code filter, const Sample& call) {
  return bpf::lets_through(bpf::run(filter, call.number, call.arguments));
}

std::optional<std::uint32_t> first_forbidden(bpf::Code filter, std::span<const Sample> calls) {
  const auto found =
      std::ranges::find_if(calls, [&](const Sample& call) { return !allows(filter, call); });
  return found != calls.end() ? std::optional(found->number) : std::nullopt;
}

bool allows_threads(bpf::Code filter) {
  return allows(filter, {SYS_clone, {kThreadFlags, kPointer, kPointer, kPointer, kPointer}}) ||
         allows(filter, {SYS_clone3, {kPointer, sizeof(clone_args)}});
}

bool allows_processes(bpf::Code filter) {
  constexpr std::uint64_t kForkFlags = CLONE_CHILD_CLEARTID | CLONE_CHILD_SETTID | SIGCHLD;
  return allows(filter, {SYS_clone, {kForkFlags, 0, 0, kPointer}}) || allows(filter, {SYS_fork}) ||
         allows(filter, {SYS_vfork}) ||
         allows(filter, {SYS_clone3, {kPointer, sizeof(clone_args)}});
}

bool allows_mapping_files(bpf::Code filter) {
  return allows(filter, {SYS_mmap, {0, 4096, PROT_READ, MAP_PRIVATE, kDescriptor}});
}

void admit_basics(bpf::Writer& rules, pid_t pid) {
  rules.allow_all({SYS_futex,        SYS_rt_sigreturn,    SYS_rt_sigprocmask,
                   SYS_rt_sigaction, SYS_clock_gettime,   SYS_gettimeofday,
                   SYS_time,         SYS_clock_getres,    SYS_getcpu,
                   SYS_sched_yield,  SYS_timer_create,    SYS_timer_settime,
                   SYS_timer_delete, SYS_restart_syscall, SYS_set_robust_list,
                   SYS_gettid,       SYS_getrlimit,       SYS_munmap,
                   SYS_fstat,        SYS_close,           SYS_pause,
                   SYS_exit,         SYS_exit_group});
  rules.allow(SYS_mmap, {{2, 0, PROT_EXEC}, {3, MAP_ANONYMOUS, MAP_ANONYMOUS}});
  for (const std::uint32_t advice : {MADV_DONTNEED, MADV_DONTFORK, MADV_DONTDUMP})
    rules.allow(SYS_madvise, {{2, advice}});
  for (const std::uint32_t request : {F_GETFD, F_GETFL}) rules.allow(SYS_fcntl, {{1, request}});
  rules.allow(SYS_lseek, {{1, 0}, {2, SEEK_CUR}});
  rules.allow(SYS_prctl, {{0, PR_SET_TSC}});
  for (const std::uint32_t request : {ARCH_GET_GS, ARCH_GET_FS, ARCH_SET_CPUID})
    rules.allow(SYS_arch_prctl, {{0, request}});
  for (const std::uint32_t number : {SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo})
    rules.allow(number, {{0, static_cast<std::uint32_t>(pid)}});
  // These watch the use of a shared mapping.
  for (const std::uint32_t protection : {PROT_NONE, PROT_READ, PROT_READ | PROT_WRITE})
    rules.allow(SYS_mprotect, {{2, protection}});
  // A thread maps its ring, and each lap of its spill.
  rules.allow(SYS_mmap, {{2, 0, PROT_EXEC}, {3, MAP_SHARED | MAP_FIXED}});
}

// Only the monitor can make these then.
void admit_isolating(bpf::Writer& rules) {
  rules.allow_all({SYS_pkey_alloc, SYS_pkey_mprotect, SYS_mremap, SYS_newfstatat, SYS_fstatfs});
  rules.allow(SYS_prctl, {{0, PR_GET_MDWE}});
}

// A new thread or a new monitor arms its traps.
void admit_starting(bpf::Writer& rules) {
  rules.allow(SYS_sigaltstack);
  rules.allow(SYS_arch_prctl, {{0, ARCH_SET_GS}});
  rules.allow(SYS_prctl, {{0, PR_SET_SYSCALL_USER_DISPATCH}, {1, PR_SYS_DISPATCH_ON}});
}

// It gets a descriptor from the coordinator, and hides it.
void admit_fetching(bpf::Writer& rules) {
  rules.allow(SYS_socketpair, {{0, AF_UNIX}, {1, SOCK_SEQPACKET | SOCK_CLOEXEC}});
  rules.allow(SYS_recvmsg, {{2, MSG_CMSG_CLOEXEC}});
  for (const std::uint32_t request : {F_DUPFD, F_SETFD}) rules.allow(SYS_fcntl, {{1, request}});
}

void admit_loading(bpf::Writer& rules) {
  rules.allow(SYS_execveat, {{4, AT_EMPTY_PATH}});
  rules.allow_all({SYS_newfstatat, SYS_faccessat2, SYS_fstatfs, SYS_fgetxattr, SYS_geteuid,
                   SYS_getegid, SYS_getrandom});
  rules.allow(SYS_prctl, {{0, PR_SET_MM}, {1, PR_SET_MM_MAP}});
  for (const std::uint32_t request : {PR_SET_NAME, PR_GET_NO_NEW_PRIVS})
    rules.allow(SYS_prctl, {{0, request}});
}

}  // namespace

bpf::Code add_prologue(bpf::Code filter, pid_t pid, int channel, std::span<sock_filter> room) {
  // The monitor makes no 32-bit call, for itself or for the program.
  bpf::Writer rules(room, SECCOMP_RET_KILL_PROCESS);
  rules.decide(SECCOMP_RET_KILL_PROCESS, kFatalCall);
  admit_basics(rules, pid);
  if (is_isolated) admit_isolating(rules);
  rules.allow(SYS_sendmsg, {{0, static_cast<std::uint32_t>(channel)}});

  const bool threads = allows_threads(filter);
  const bool processes = allows_processes(filter);
  const bool exec = allows_exec(filter);
  if (threads) rules.allow(SYS_clone, {{0, CLONE_THREAD, CLONE_THREAD | kNamespaceFlags}});
  if (processes) rules.allow(SYS_clone, {{0, 0, CLONE_THREAD | kNamespaceFlags}});
  if (threads || processes || exec) admit_starting(rules);
  if (processes || exec) admit_fetching(rules);
  if (exec) admit_loading(rules);
  // The monitor chooses the address, and sends the contents to the followers.
  if (exec || allows_mapping_files(filter)) {
    rules.allow(SYS_mmap, {{2, 0, PROT_EXEC}});
    rules.allow(SYS_pread64);
  }
  if (allows(filter, {SYS_mremap, {kPointer, 4096, 8192, MREMAP_MAYMOVE}})) rules.allow(SYS_mremap);
  return rules.otherwise(filter);
}

bool forbids_sending(bpf::Code filter) {
  return !allows(filter, {SYS_sendmsg, {kDescriptor, kPointer, MSG_NOSIGNAL}});
}

std::optional<std::uint32_t> forbidden_for_loading(bpf::Code filter) {
  return first_forbidden(filter, kLoading);
}

std::optional<std::uint32_t> forbidden_for_handover(bpf::Code filter) {
  return first_forbidden(filter, kHandover);
}

bool allows_exec(bpf::Code filter) {
  return allows(filter, {SYS_execve, {kPointer, kPointer, kPointer}}) ||
         allows(filter, {SYS_execveat, {kDescriptor, kPointer, kPointer, kPointer, AT_EMPTY_PATH}});
}

}  // namespace variants

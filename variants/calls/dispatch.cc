#include "variants/calls/dispatch.h"

#include "interpose/handler.h"
#include "variants/calls/exit.h"
#include "variants/calls/futex.h"
#include "variants/calls/handlers.h"
#include "variants/calls/proc_files.h"
#include "variants/failover/keeper.h"
#include "variants/failover/notifications.h"
#include "variants/failover/thread_settings.h"
#include "variants/privileges.h"
#include "variants/sandbox/landlock.h"
#include "variants/sandbox/seccomp.h"
#include "variants/tools/injection.h"

namespace variants {
namespace {

[[gnu::noinline]] long dispatch_special(Call& call) {
  switch (call.number) {
    case SYS_mmap:
      return handle_mmap(call);
    case SYS_munmap:
      return handle_munmap(call);
    case SYS_mprotect:
      return handle_mprotect(call);
    case SYS_madvise:
      return handle_madvise(call);
    case SYS_mremap:
      return handle_mremap(call);
    case SYS_brk:
      return handle_brk(call);
    case SYS_mlockall:
      return handle_mlockall(call);
    case SYS_shmat:
      return handle_shmat(call);
    case SYS_shmdt:
      return handle_shmdt(call);
    case SYS_semctl:
      return handle_semctl(call);

    case SYS_clock_gettime:
    case SYS_gettimeofday:
    case SYS_time:
      return handle_clock(call);

    case SYS_rt_sigaction:
      return handle_sigaction(call);
    case SYS_rt_sigprocmask:
      return handle_sigprocmask(call);
    case SYS_rt_sigreturn:
      return handle_sigreturn(call);
    case SYS_sigaltstack:
      return handle_sigaltstack(call);
    case SYS_rt_sigpending:
      return handle_sigpending(call);
    case SYS_rt_sigtimedwait:
      return note_signal_taken(call.replica, static_cast<int>(handle_sigtimedwait(call)));
    case SYS_rt_sigsuspend:
      return handle_wait_with_mask(call, 0);
    case SYS_ppoll:
      return handle_wait_with_mask(call, 3);
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
      return handle_wait_with_mask(call, 4);
    case SYS_pselect6:
      return handle_pselect(call);
    case SYS_timer_create:
      return handle_timer_create(call);
    case SYS_timer_settime:
    case SYS_timer_gettime:
    case SYS_timer_getoverrun:
    case SYS_timer_delete:
      return handle_timer_call(call);

    case SYS_open:
    case SYS_creat:
    case SYS_openat:
    case SYS_openat2:
      return handle_open(call);
    case SYS_truncate:
      return handle_truncate(call);
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
      return handle_read(call);
    case SYS_close:
      return handle_close(call);
    case SYS_close_range:
      return handle_close_range(call);
    case SYS_dup:
      return handle_dup(call);
    case SYS_fcntl:
      return call.integer(1) == F_SETFD ? handle_close_on_exec(call) : handle_dup(call);
    case SYS_dup2:
    case SYS_dup3:
      return handle_dup_onto(call);
    case SYS_pipe:
    case SYS_pipe2:
      return handle_pair(call, 0);
    case SYS_socketpair:
      return handle_pair(call, 3);
    case SYS_signalfd:
    case SYS_signalfd4:
      return handle_signalfd(call);
    case SYS_sendfile:
      return handle_transfer(call, 0, -EINVAL);
    case SYS_splice:
      return handle_transfer(call, 2, -EINVAL);
    case SYS_tee:
      return run_once(call);  // Its row is special so that it takes no shortcut past own_pipes.h.
    case SYS_copy_file_range:
      return handle_transfer(call, 2, -EXDEV);
    case SYS_getdents:
    case SYS_getdents64:
      return handle_getdents(call);

    case SYS_ioctl:
      return handle_ioctl(call);
    case SYS_setsockopt:
      return handle_setsockopt(call);
    case SYS_capget:
    case SYS_capset:
      return handle_capabilities(call);
    case SYS_mq_open:
      return handle_mq_open(call);
    case SYS_mq_notify:
      return handle_mq_notify(call);

    case SYS_clone:
    case SYS_clone3:
    case SYS_fork:
    case SYS_vfork:
      return handle_clone(call);
    case SYS_execve:
    case SYS_execveat:
      return handle_exec(call);
    case SYS_exit:
    case SYS_exit_group:
      handle_exit(call);
    case SYS_futex:
      return handle_priority_futex(call);

    case SYS_prctl:
      return handle_prctl(call);
    case SYS_arch_prctl:
      return handle_arch_prctl(call);
    case SYS_set_tid_address:
      return handle_set_tid_address(call);
    case SYS_set_robust_list:
      return handle_set_robust_list(call);
    case SYS_get_robust_list:
      return handle_get_robust_list(call);
    case SYS_setrlimit:
    case SYS_prlimit64:
      return handle_set_limit(call);
    case SYS_seccomp:
      return handle_seccomp(call);
    case SYS_landlock_create_ruleset:
    case SYS_landlock_add_rule:
    case SYS_landlock_restrict_self:
      return handle_landlock(call);
    case SYS_unshare:
    case SYS_setns:
      return handle_namespace_change(call);
    default:
      interpose::fail("a special call has no handler");
  }
}

long dispatch_by_table(Call& call) {
  const syscalls::Where where = call.description.where;
  if (mostly(where == syscalls::Where::kLeader)) return run_once(call);
  if (mostly(where == syscalls::Where::kSpecial)) return dispatch_special(call);
  if (where == syscalls::Where::kEach) return apart<run_in_each>(call);
  return share_result(call, call.answer.value_or(-long{call.description.error}));
}

}  // namespace

long dispatch(Call& call) {
  if (seldom(is_forbidden(call))) return apart<carry_out_verdict>(call);
  if (is_injected(call)) [[unlikely]] {
    return apart<fail_as_injected>(call);
  }
  if (seldom(call.description.leaves == syscalls::Leaves::kSameInAll ||
             call.description.leaves == syscalls::Leaves::kFilters ||
             call.description.leaves == syscalls::Leaves::kLandlockDomain))
    prepare_for_fewer_privileges(call);
  bool renews = false;
  if (seldom(call.concerns_heir) && call.replica.records()) {
    accept_deaths_by(call);
    renews = outdates_keeper(call);
  }
  if (seldom(renews)) apart<end_keeper>(call.replica);
  const long result = dispatch_by_table(call);
  if (seldom(renews)) {
    apart<start_keeper>(call.replica);
    apart<save_thread_settings>(call.replica);  // New credentials clear the parent-death signal.
  }
  return result;
}

}  // namespace variants

// Calls about the caller itself, whose state the monitor keeps or depends on.
#include <asm/prctl.h>
#include <linux/futex.h>
#include <linux/nsfs.h>
#include <linux/sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "interpose/program_memory.h"
#include "rdtsc/traps.h"
#include "variants/calls/handlers.h"
#include "variants/channel.h"
#include "variants/exchange.h"
#include "variants/sandbox/seccomp.h"

namespace variants {
namespace {

template <typename T>
long answer_with(Call& call, Address place, const T& value) {
  return confirm_result(call, interpose::store(place, value) ? 0 : -EFAULT);
}

}  // namespace

long handle_prctl(Call& call) {
  constexpr std::size_t kNameSize = 15;
  switch (call.integer(0)) {
    case PR_SET_NAME:
      check_string(call, 1, call.arguments[1], kNameSize);
      return run_in_each(call);
    case PR_GET_TID_ADDRESS:
      return answer_with(call, call.arguments[1], call.thread().clear_tid);
    case PR_GET_TSC:
      return answer_with(call, call.arguments[1],
                         call.replica.counter_faults ? PR_TSC_SIGSEGV : PR_TSC_ENABLE);
    case PR_SET_SECCOMP:
      return handle_seccomp(call);
    default:  // PR_SET_TSC. The real trap is the monitor's, which passes the fault on.
      if (call.integer(1) != PR_TSC_ENABLE && call.integer(1) != PR_TSC_SIGSEGV)
        return share_result(call, -EINVAL);
      call.replica.counter_faults = call.integer(1) == PR_TSC_SIGSEGV;
      if (call.replica.counter_faults) rdtsc::trap_counter();
      return share_result(call, 0);
  }
}

long handle_arch_prctl(Call& call) {
  switch (call.integer(0)) {
    case ARCH_GET_GS:
      return answer_with(call, call.arguments[1], Address{0});
    case ARCH_GET_CPUID:
      return share_result(call, 1);
    default:
      notify(call.replica, protocol::Notice::kGsBase);
      return share_result(call, -EPERM);
  }
}

// The monitor clears the tid itself, in order with the other threads.
long handle_set_tid_address(Call& call) {
  call.thread().clear_tid = call.arguments[0];
  return share_result(call, static_cast<long>(call.replica.tid));
}

// The monitor walks the list too. The leader's kernel is there for a death by signal.
long handle_set_robust_list(Call& call) {
  const long result = run_once(call);
  if (result == 0) call.thread().robust_list = call.arguments[0];
  return result;
}

long handle_get_robust_list(Call& call) {
  if (call.integer(0) != 0 && call.integer(0) != static_cast<int>(call.replica.tid))
    return share_result(call, -EPERM);
  if (!interpose::store(call.arguments[2], sizeof(robust_list_head)))
    return confirm_result(call, -EFAULT);
  return answer_with(call, call.arguments[1], call.thread().robust_list);
}

// Other limits make calls fail, which a follower learns from the leader. This one makes faults.
long handle_set_limit(Call& call) {
  const std::size_t shift = call.number == SYS_prlimit64 ? 1 : 0;
  const std::optional<rlimit> limit = interpose::load<rlimit>(call.arguments[shift + 1]);
  const bool own = shift == 0 || call.integer(0) == 0 ||
                   call.integer(0) == static_cast<int>(call.replica.process->pid);
  const long result = run_once(call);
  if (!call.replica.follows() || result != 0 || !own || !limit) return result;
  // A follower may need a higher hard limit when it is promoted, and then lack the privilege.
  rlimit widened{};
  sys(SYS_getrlimit, call.integer(shift), &widened);
  widened.rlim_max = std::max(widened.rlim_max, limit->rlim_max);
  sys(SYS_setrlimit, call.integer(shift), call.integer(shift) == RLIMIT_STACK ? &*limit : &widened);
  return result;
}

// In another pid namespace, a process could not tell the coordinator who it is.
long handle_namespace_change(Call& call) {
  long kinds = call.number == SYS_unshare ? call.integer(0) : call.integer(1);
  if (call.number == SYS_setns && kinds == 0 && call.replica.leads()) {
    kinds = std::max(sys(SYS_ioctl, call.real[0], NS_GET_NSTYPE), 0L);
  }
  return conclude(call, (kinds & CLONE_NEWPID) != 0 ? -EINVAL : perform(call));
}

}  // namespace variants

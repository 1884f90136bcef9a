// Calls about the caller itself, whose state the monitor keeps or depends on.
#include <linux/futex.h>
#include <linux/nsfs.h>
#include <linux/sched.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <optional>

#include "variants/engine/pipeline.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

template <typename T>
long answer_with(Call& call, Address place, const T& value) {
  return confirm_result(call, store(place, value) ? 0 : -EFAULT);
}

}  // namespace

template <>
long handle<"set_name">(Call& call) {
  constexpr std::size_t kNameSize = 15;
  check_string(call, 1, call.arguments[1], kNameSize);
  return run_in_each(call);
}

template <>
long handle<"get_tid_address">(Call& call) {
  return answer_with(call, call.arguments[1], call.thread().clear_tid);
}

template <>
long handle<"get_gs">(Call& call) {
  return answer_with(call, call.arguments[1], Address{0});
}

template <>
long handle<"set_gs">(Call& call) {
  notify(call.replica, protocol::Notice::kGsBase);
  return refuse(call, EPERM);
}

template <>
long handle<"get_cpuid">(Call& call) {
  return share_result(call, 1);
}

// The monitor clears the tid itself, in order with the other threads.
template <>
long handle<"set_tid_address">(Call& call) {
  call.thread().clear_tid = call.arguments[0];
  return share_result(call, static_cast<long>(call.replica.tid));
}

// The monitor walks the list when a thread exits. The leader's kernel gets it too, in case a signal
// kills the process.
template <>
long handle<"set_robust_list">(Call& call) {
  const long result = run_once(call);
  if (result == 0) call.thread().robust_list = call.arguments[0];
  return result;
}

template <>
long handle<"get_robust_list">(Call& call) {
  if (call.integer(0) != 0 && call.integer(0) != static_cast<int>(call.replica.tid))
    return refuse(call, EPERM);
  if (!store(call.arguments[2], sizeof(robust_list_head))) return confirm_result(call, -EFAULT);
  return answer_with(call, call.arguments[1], call.thread().robust_list);
}

// Most limits make calls fail, and a follower takes those results from the leader. The limit on the
// stack makes the program fault, so a follower has to set that one itself.
template <>
long handle<"set_limit">(Call& call) {
  const std::size_t shift = call.description.index_of(Meaning::kResource).value_or(0);
  const std::optional<rlimit> limit = load<rlimit>(call.arguments[shift + 1]);
  const bool own = shift == 0 || call.integer(0) == 0 ||
                   call.integer(0) == static_cast<int>(call.replica.process->pid);
  const long result = run_once(call);
  if (!call.follows() || result != 0 || !own || !limit) return result;
  // A follower may need a higher hard limit when it is promoted, and then lack the privilege.
  rlimit widened{};
  sys(SYS_getrlimit, call.integer(shift), &widened);
  widened.rlim_max = std::max(widened.rlim_max, limit->rlim_max);
  interpose::set_own_limit(call.integer(shift),
                           call.integer(shift) == RLIMIT_STACK ? *limit : widened);
  return result;
}

// Only the leader enters them. Followers take its pids anyway.

template <>
long handle<"change_namespaces">(Call& call) {
  const bool by_descriptor = call.description.descriptors.contains(0);
  long kinds = call.integer(by_descriptor ? 1 : 0);
  if (by_descriptor && kinds == 0 && call.leads()) {
    kinds = std::max(sys(SYS_ioctl, call.real[0], NS_GET_NSTYPE), 0L);
  }
  const long result = run_once(call);
  if (result == 0 && call.leads() && (kinds & CLONE_NEWPID) != 0)
    call.replica.process_slot().has_pid_namespace = true;
  return result;
}

}  // namespace variants

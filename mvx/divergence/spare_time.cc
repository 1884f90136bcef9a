#include "mvx/divergence/spare_time.h"

#include <linux/capability.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "mvx/base/outer_filter.h"
#include "mvx/base/proc.h"
#include "mvx/base/resources.h"

namespace mvx {
namespace {

using namespace std::chrono_literals;

// A leader is busy from this many calls on, in each observation.
constexpr std::uint64_t kBusyCalls = 1000;
constexpr int kTolerableWaitDivisor = 20;
constexpr Duration kShortestPenalty = 1s;
constexpr Duration kLongestPenalty = 60s;
constexpr int kRestorations = 2;

bool set_policy(pid_t thread, int policy) {
  // The start of the kernel's struct sched_attr, which the C library does not have.
  struct {
    std::uint32_t size;
    int policy;
    std::uint64_t flags;
    int nice;
    std::uint32_t priority;
    std::uint64_t slice;
    std::array<std::uint64_t, 2> unused;
  } attributes{sizeof attributes, policy, 0, getpriority(PRIO_PROCESS, thread), 0, 0, {}};
  // From Linux 6.12, a task with a shorter slice pre-empts one with a longer.
  if (policy == SCHED_BATCH) attributes.slice = std::chrono::nanoseconds(100ms).count();
  return syscall(SYS_sched_setattr, thread, &attributes, 0) == 0;
}

void set_policy(const std::vector<pid_t>& pids, int policy) {
  for (const pid_t pid : pids) {
    for (const pid_t thread : threads_of(pid)) set_policy(thread, policy);
  }
}

// Leaving SCHED_IDLE takes CAP_SYS_NICE, and one in a user namespace does not count.
bool is_reversible() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  syscall(SYS_capget, &header, sets.data());
  if ((sets[0].effective & CAP_TO_MASK(CAP_SYS_NICE)) == 0) return false;
  bool works = false;
  try {
    start_thread([&] { works = set_policy(0, SCHED_IDLE) && set_policy(0, SCHED_OTHER); }).join();
  } catch (const std::exception&) {
    return false;  // It is at its limit of processes.
  }
  return works;
}

}  // namespace

bool SpareTimeRule::observe(const Observation& now) {
  const Observation last = std::exchange(last_, now);
  const bool keeps_up =
      now.follower_calls >= last.leader_calls && now.held_up <= now.elapsed / kTolerableWaitDivisor;
  if (is_on_ && !keeps_up) {
    to_wait_ = penalty_ = std::clamp(2 * penalty_, kShortestPenalty, kLongestPenalty);
  } else if (is_on_) {
    penalty_ -= std::min(penalty_, now.elapsed);
  } else {
    to_wait_ -= std::min(to_wait_, now.elapsed);
  }
  is_on_ = keeps_up && to_wait_ == 0s && now.leader_calls - last.leader_calls >= kBusyCalls;
  return is_on_;
}

void SpareTime::tend(const Observation& now, const std::vector<pid_t>& pids) {
  if (!rule_.observe(now)) return end(pids);
  constexpr long kCalls[] = {SYS_sched_getscheduler, SYS_sched_setattr, SYS_getpriority,
                             SYS_capget};
  static const bool may_begin =
      std::ranges::none_of(kCalls, is_fatal) && sched_getscheduler(0) == SCHED_OTHER;
  static const int policy = may_begin && is_reversible() ? SCHED_IDLE : SCHED_BATCH;
  if (may_begin && std::exchange(restorations_owed_, kRestorations) != kRestorations)
    set_policy(pids, policy);
}

void SpareTime::end(const std::vector<pid_t>& pids) {
  if (restorations_owed_ == 0) return;
  --restorations_owed_;
  set_policy(pids, SCHED_OTHER);
}

}  // namespace mvx

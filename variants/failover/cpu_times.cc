#include "variants/failover/cpu_times.h"

#include <sys/resource.h>
#include <sys/times.h>

#include <algorithm>
#include <optional>

#include "variants/failover/pids.h"

namespace variants {
namespace {

constexpr Nanoseconds kClockTick = kSecond / 100;  // USER_HZ

MVX_PER_THREAD PerThread<CpuTimes> thread_times;

// Null unless the clock counts the CPU time of this process or of one of its threads.
CpuCounter* counter_of_clock(Replica& replica, clockid_t clock) {
  if (clock == CLOCK_PROCESS_CPUTIME_ID) return &tracked_state(replica).own_times.total;
  if (clock == CLOCK_THREAD_CPUTIME_ID) return &cpu_times_of(replica).total;
  const std::optional<CpuClock> named = parse_cpu_clock(clock);
  if (!named) return nullptr;
  if (!named->is_of_thread) {
    const bool is_own = named->pid == 0 || VirtualPid{named->pid} == replica.process->pid;
    return is_own ? &tracked_state(replica).own_times.total : nullptr;
  }
  CpuCounter* found = named->pid == 0 ? &cpu_times_of(replica).total : nullptr;
  for_each_sibling(replica, [&](Replica& sibling) {
    if (sibling.tid == VirtualPid{named->pid}) found = &cpu_times_of(sibling).total;
  });
  return found;
}

// Calls `visit(counter, reading)` for each reading that the call has stored, and stores what that
// returns.
template <typename Visit>
void for_each_reading(const Call& call, Visit visit) {
  // A timeval is a timespec in other units.
  const auto visit_time = [&](CpuCounter& counter, Address place, Nanoseconds unit) {
    const timespec time = load<timespec>(place).value_or(timespec{});
    const Nanoseconds value = visit(counter, time.tv_sec * kSecond + time.tv_nsec * unit);
    store(place, timespec{value / kSecond, value % kSecond / unit});
  };
  TrackedState& process = tracked_state(call.replica);
  if (call.description.does(Action::kReadClock)) {
    if (CpuCounter* counter = counter_of_clock(call.replica, call.integer(0)))
      visit_time(*counter, call.arguments[1], 1);
  } else if (call.description.index_of(Meaning::kRusage)) {
    CpuTimes& times = call.integer(0) == RUSAGE_SELF       ? process.own_times
                      : call.integer(0) == RUSAGE_CHILDREN ? process.childrens_times
                                                           : cpu_times_of(call.replica);
    visit_time(times.user, call.arguments[1] + offsetof(rusage, ru_utime), kMicrosecond);
    visit_time(times.system, call.arguments[1] + offsetof(rusage, ru_stime), kMicrosecond);
  } else if (auto ticks = load<tms>(call.arguments[0])) {
    const auto visit_ticks = [&](CpuCounter& counter, clock_t& count) {
      count = visit(counter, count * kClockTick) / kClockTick;
    };
    visit_ticks(process.own_times.user, ticks->tms_utime);
    visit_ticks(process.own_times.system, ticks->tms_stime);
    visit_ticks(process.childrens_times.user, ticks->tms_cutime);
    visit_ticks(process.childrens_times.system, ticks->tms_cstime);
    store(call.arguments[0], *ticks);
  }
}

}  // namespace

CpuTimes& cpu_times_of(const Replica& thread) { return thread_times.of(thread); }

void note_cpu_times(const Call& call) {
  for_each_reading(call, [](CpuCounter& counter, Nanoseconds reading) {
    counter.seen = std::max(counter.seen, reading);
    return reading;
  });
}

void continue_cpu_times(const Call& call) {
  const bool counts_ticks = call.description.arguments[0].is(syscalls::Kind::kOut);
  for_each_reading(call, [&](CpuCounter& counter, Nanoseconds reading) {
    // times rounds down, so it may seem to be behind a finer reading when it is not.
    const Nanoseconds seen = counts_ticks ? counter.seen - counter.seen % kClockTick : counter.seen;
    counter.offset = std::max(counter.offset, seen - reading);
    return reading + counter.offset;
  });
}

}  // namespace variants

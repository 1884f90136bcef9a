#include "mvx/divergence/stall_watch.h"

#include <unistd.h>

#include <algorithm>
#include <string>

#include "mvx/base/proc.h"

namespace mvx {
namespace {

struct TaskState {
  char letter = 'X';
  Duration user_cpu{};
};

// A process's id gives the time of all its threads.
TaskState read_state(pid_t id) {
  constexpr std::size_t kUserTime = 11;
  const std::vector<std::string> fields = read_stat(id);
  if (fields.size() <= kUserTime) return {};
  return {fields[0][0],
          Duration(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK) * std::stoll(fields[kUserTime])};
}

bool has_runnable_thread(pid_t pid) {
  std::string letters;
  for (const pid_t thread : threads_of(pid)) letters += read_state(thread).letter;
  // A process that is ending needs a core too, though its threads are shown as dead.
  return letters.find_first_of("RDX") != std::string::npos ||
         letters.find_first_not_of('Z') == std::string::npos;
}

}  // namespace

void StallWatch::inspect(const std::vector<pid_t>& pids, Observation& observation) {
  std::map<pid_t, Duration> user_cpu;
  for (const pid_t pid : pids) {
    const TaskState state = read_state(pid);
    user_cpu[pid] = state.user_cpu;
    if (const auto before = user_cpu_.find(pid); before != user_cpu_.end()) {
      observation.follower_user_cpu += std::max(state.user_cpu - before->second, Duration::zero());
    }
    observation.stopped |= state.letter == 'T' || state.letter == 't';
    observation.runnable = observation.runnable || has_runnable_thread(pid);
  }
  user_cpu_ = std::move(user_cpu);
}

Duration StallWatch::judge(const Supervisor& supervisor, unsigned variant, Duration elapsed,
                           Duration held_up) {
  const Totals leaders = supervisor.arena.totals(supervisor.leader());
  Observation observation{.elapsed = elapsed,
                          .held_up = held_up,
                          .leader_calls = leaders.progress,
                          .follower_calls = supervisor.arena.totals(variant).progress,
                          .leader_cpu = Duration(protocol::kTickPeriod * leaders.ticks)};
  const std::uint64_t ticks = supervisor.arena.totals(variant).ticks;
  const Duration ticked(protocol::kTickPeriod * (ticks - std::min(ticks, ticks_)));
  ticks_ = ticks;
  // At the first look during a hold, /proc gives nothing to compare with.
  if (user_cpu_.empty() && held_up > Duration::zero()) observation.follower_user_cpu = ticked;
  inspect(held_up > Duration::zero() ? supervisor.processes.pids(variant) : std::vector<pid_t>(),
          observation);
  // The ticks leave out the time in which it has searched for the point of a pre-emption.
  observation.follower_user_cpu = std::min(observation.follower_user_cpu, ticked);
  return rule_.observe(observation);
}

Duration StallWatch::look(const Supervisor& supervisor, unsigned variant, Duration elapsed) {
  const Duration waited_for(supervisor.arena.run().followers.waited_for[variant]);
  const Duration held_up = waited_for - std::exchange(waited_for_, waited_for);
  return judge(supervisor, variant, elapsed,
               supervisor.processes.pids(supervisor.leader()).empty() ? elapsed : held_up);
}

Duration StallWatch::look_without_leader(const Supervisor& supervisor, unsigned variant,
                                         Duration elapsed, bool is_awaited) {
  const std::uint64_t progress = supervisor.arena.totals(variant).progress;
  const bool stands_still = std::exchange(progress_, progress) == progress;
  if (!stands_still) rule_.forgive();
  return judge(supervisor, variant, elapsed,
               stands_still && is_awaited ? elapsed : Duration::zero());
}

}  // namespace mvx

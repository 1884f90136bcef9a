#include "mvx/run/stall_watch.h"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <sstream>

namespace mvx {
namespace {

struct TaskState {
  char letter = 'X';
  Duration user_cpu{};
};

TaskState read_state(const std::filesystem::path& folder) {
  std::string text;
  std::getline(std::ifstream(folder / "stat"), text, '\0');
  // The name before the other fields may hold anything, brackets too.
  std::istringstream fields(text.substr(text.rfind(')') + 1));
  TaskState state;
  fields >> state.letter;
  constexpr int kFieldsToUserTime = 11;
  long long value = 0;
  for (int i = 0; i < kFieldsToUserTime; ++i) fields >> value;
  state.user_cpu = Duration(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK) * value;
  return state;
}

bool is_runnable(char letter) { return letter == 'R' || letter == 'D'; }

bool has_runnable_thread(const std::filesystem::path& process) {
  std::error_code gone;
  for (std::filesystem::directory_iterator task(process / "task", gone); !gone && task != end(task);
       task.increment(gone)) {
    if (is_runnable(read_state(*task).letter)) return true;
  }
  return false;
}

}  // namespace

void StallWatch::inspect(const std::vector<pid_t>& pids, Observation& observation) {
  std::map<pid_t, Duration> user_cpu;
  for (const pid_t pid : pids) {
    const std::filesystem::path folder = fmt::format("/proc/{}", pid);
    const TaskState state = read_state(folder);
    user_cpu[pid] = state.user_cpu;
    if (const auto before = user_cpu_.find(pid); before != user_cpu_.end()) {
      observation.follower_user_cpu += std::max(state.user_cpu - before->second, Duration::zero());
    }
    observation.stopped |= state.letter == 'T' || state.letter == 't';
    observation.runnable = observation.runnable || has_runnable_thread(folder);
  }
  user_cpu_ = std::move(user_cpu);
}

Duration StallWatch::judge(const SharedArena& arena, const ProcessTable& processes,
                           unsigned variant, Duration elapsed, Duration held_up) {
  const Totals leaders = arena.totals(arena.run().leader);
  Observation observation{.elapsed = elapsed,
                          .held_up = held_up,
                          .leader_calls = leaders.progress,
                          .follower_calls = arena.totals(variant).progress,
                          .leader_cpu = Duration(protocol::kTickPeriod * leaders.ticks)};
  inspect(held_up > Duration::zero() ? processes.pids(variant) : std::vector<pid_t>(), observation);
  return rule_.observe(observation);
}

Duration StallWatch::look(const SharedArena& arena, const ProcessTable& processes, unsigned variant,
                          Duration elapsed) {
  const Duration waited_for(arena.run().followers.waited_for[variant]);
  const Duration held_up = waited_for - std::exchange(waited_for_, waited_for);
  return judge(arena, processes, variant, elapsed,
               processes.pids(arena.run().leader).empty() ? elapsed : held_up);
}

Duration StallWatch::look_without_leader(const SharedArena& arena, const ProcessTable& processes,
                                         unsigned variant, Duration elapsed, bool is_awaited) {
  const std::uint64_t progress = arena.totals(variant).progress;
  const bool stands_still = std::exchange(progress_, progress) == progress;
  if (!stands_still) rule_.forgive();
  return judge(arena, processes, variant, elapsed,
               stands_still && is_awaited ? elapsed : Duration::zero());
}

}  // namespace mvx

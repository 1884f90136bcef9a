// Keeps the program's pids for the outside when the variant that has them is ended.
//
// Each of its processes whose pid the program still goes by becomes a placeholder: it gives up its
// threads, descriptors and memory, and relays signals to the leader's process for as long as that
// lives. See variants/failover/placeholder.cc.
#include "mvx/base/proc.h"
#include "mvx/failover/failover.h"
#include "mvx/process/monitor_signal.h"

namespace mvx {
namespace {

constexpr auto kRepeatPeriod = std::chrono::milliseconds(2);
// One that has not obeyed by then is killed.
constexpr auto kPatience = std::chrono::seconds(5);

class Placeholders : public Feature {
 public:
  explicit Placeholders(Supervisor& supervisor)
      : Feature(supervisor),
        table_(supervisor.loop, std::bind_front(&Placeholders::on_placeholder_end, this)) {}

 private:
  struct State {
    ProcessId id;
    Clock::time_point deadline = Clock::now() + kPatience;
    bool is_ready = false;
    bool is_dismissed = false;
  };

  bool spare(ProcessId process) override {
    const unsigned leader = supervisor_.leader();
    if (process.variant == leader || supervisor_.variants[leader].end_state ||
        arena_.run().handover.completed == 0 || arena_.ring(process.slot).tid != process.pid ||
        !processes_.has(leader, process.slot))
      return false;
    supervisor_.processes.move_to(table_, process.pid);
    arena_.slot(process.variant, process.slot).is_placeholder = false;
    table_.send_signal(process.pid, SIGCONT);
    convert(states_[process.pid] = {process});
    return true;
  }

  void convert(State& state) {
    const auto [pid, variant, slot] = state.id;
    const std::vector<pid_t> threads = threads_of(pid);
    // A first thread that has ended is still listed.
    const std::vector<std::string> fields = read_stat(pid);
    const std::size_t first = !fields.empty() && fields[0] == "Z" ? 1 : 0;
    state.is_ready = arena_.slot(variant, slot).is_placeholder && threads.size() == first + 1;
    if (state.is_ready) return;
    if (Clock::now() > state.deadline) return dismiss(state);
    // The others go first. One that found its descriptors closed would end the whole process, which
    // would pass for a kill from outside.
    if (threads.size() == first + 1)
      signal_monitor(pid, threads[first], protocol::kPlaceholderCookie);
    for (std::size_t i = first + 1; i < threads.size(); ++i)
      signal_monitor(pid, threads[i], protocol::kDismissalCookie);
    supervisor_.wake_within(kRepeatPeriod);
  }

  void dismiss(State& state) {
    state.is_dismissed = true;
    table_.send_signal(state.id.pid, SIGKILL);
  }

  void after_events() override {
    for (auto& [pid, state] : states_) {
      // A process of the leader's that has been killed, and not taken over, is not seen to end.
      if (!processes_.has(supervisor_.leader(), state.id.slot)) dismiss(state);
      if (!state.is_ready && !state.is_dismissed) convert(state);
    }
  }

  bool on_process_end(ProcessId process, std::optional<int> /*status*/) override {
    for (auto& [pid, state] : states_) {
      if (process.variant == supervisor_.leader() && state.id.slot == process.slot) dismiss(state);
    }
    return false;
  }

  // SIGKILL is the one signal that it cannot relay, and whoever has sent that means the program.
  void on_placeholder_end(ProcessId placeholder) {
    const State state = states_.extract(placeholder.pid).mapped();
    table_.remove(placeholder.pid);
    if (!state.is_ready || state.is_dismissed) return;
    for (const pid_t pid : processes_.pids(supervisor_.leader())) {
      if (processes_.find(pid)->slot != placeholder.slot) continue;
      arena_.ring(placeholder.slot).is_meant_to_die = true;
      processes_.send_signal(pid, SIGKILL);
    }
  }

  bool is_busy() const override { return !states_.empty(); }

  void describe_run(Json& run) const override {
    run["placeholders"] = Json::array();
    for (const auto& [pid, state] : states_) {
      if (state.is_ready && !state.is_dismissed) run["placeholders"].push_back(pid);
    }
  }

  ProcessTable table_;
  std::map<pid_t, State> states_;
};

}  // namespace

void add_placeholders(Supervisor& supervisor) { supervisor.add<Placeholders>(); }

}  // namespace mvx

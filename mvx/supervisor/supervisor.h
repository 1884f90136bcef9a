// The core of the coordinator: it starts the variants, watches their processes, and runs the event
// loop until all have ended. It stays off the data path. All else is a feature (feature.h).
#pragma once

#include <deque>

#include "mvx/arena/file_store.h"
#include "mvx/process/ending.h"
#include "mvx/process/launcher.h"
#include "mvx/process/signal_relay.h"
#include "mvx/rules/rules_file.h"
#include "mvx/supervisor/feature.h"
#include "mvx/tap/tap.h"

namespace mvx {

enum class VariantState { kRunning, kExited, kCrashed, kDiverged, kDropped };

// A variant's **id** is its index here and in the arena, and goes to another variant once this one
// is gone. Users see only its **number**, which only its replacement gets too.
struct Variant {
  // Whether it reads the live rings.
  bool follows_live() const { return !end_state && !is_joining && !is_seeding; }

  unsigned number = 0;
  Build build;
  Program program{};
  // Set once mvx has ended the variant, or one of its processes has died before the leader's did.
  std::optional<VariantState> end_state{};
  pid_t first_pid = 0;
  std::optional<int> first_status{};  // Of that process, as from wait.
  bool is_joining = false;            // It still reads the recording, and not the live rings.
  bool is_seeding = false;            // It is being made from a snapshot.
  bool is_dropped_for_good = false;
  bool must_come_back = false;  // mvx has ended it through no fault of its own.
  bool awaits_replacement = false;
  bool is_replaced = false;  // Another id has its number now.
  unsigned restarts = 0;
  // If this is set, an ended variant is killed only once this process is gone.
  pid_t spared_pid = 0;
  std::optional<KillSwitch> group{};  // Kills a follower's process group.
  // By slot, the generation of the last process that was announced there.
  std::map<std::uint32_t, std::uint32_t> announced{};
};

class Supervisor {
 public:
  explicit Supervisor(const RunOptions& run_options);
  ~Supervisor();

  template <typename F, typename... Arguments>
  F& add(Arguments&&... arguments) {
    auto feature = std::make_unique<F>(*this, std::forward<Arguments>(arguments)...);
    return static_cast<F&>(*features_.emplace_back(std::move(feature)));
  }

  // Calls a hook of every feature.
  void notify(auto hook, auto&&... arguments) const {
    for (auto feature = features_.rbegin(); feature != features_.rend(); ++feature)
      (**feature.*hook)(arguments...);
  }

  // Finds the program of each variant, and throws if one is missing.
  void find_programs();
  // Returns how mvx is to end, once the program's last process has ended.
  Ending run();
  // Makes the main loop's next wait no longer than this.
  void wake_within(Duration limit) { next_wait_ = std::min(next_wait_, limit); }

  unsigned leader() const { return arena.run().leader; }
  const std::optional<int>& first_status() const { return variants[first_leader].first_status; }
  // Whether the variant's records come from a recording, and so lie in the leader's past.
  bool is_replayed(unsigned id) const {
    return arena.settings().is_replay || variants[id].is_joining;
  }
  // Why the follower must not come to lead, or nothing if no feature objects.
  std::string objection_to(unsigned id) const;
  unsigned last_number() const;

  // The three steps of adding a follower to a live run. The first throws if no id is free.
  unsigned find_free_id();
  bool is_gone(unsigned id) const;
  void clear_id(unsigned id);
  // Its first process has `slot`.
  void add_follower(unsigned id, Variant variant, std::uint32_t slot = kFirstSlot);

  void replace_rules(RulesFile replacement);

  void end_variant(unsigned id, VariantState state);
  // Ends a follower that has not diverged. `reason` is for a user who waits for it to join.
  void drop(unsigned id, const std::string& reason);
  void end_leader();
  void end_all_variants();
  // The first failure is what mvx ends with.
  void fail(const Error& error) { failure = failure.value_or(error); }

  // What the features share. The order matters: `startup` has to see the process as it was started,
  // and `signals` has to block signals before any thread exists.
  const RunOptions options;
  const StartupState startup;
  Origin origin;
  const std::vector<Build> first_builds;  // Those of the variants that the run starts with.
  RulesFile rules;
  SignalRelay signals;
  EventLoop loop;
  SharedArena arena;
  FileStore file_store;
  ProcessTable processes;
  Dispatcher messages;
  const Launcher launcher;
  Tap tap;
  std::deque<Variant> variants;
  unsigned first_leader = 0;  // The variant that was the last to lead the program's first process.
  std::optional<Error> failure;
  std::uint32_t first_slot = kFirstSlot;  // Of the first followers' first processes.
  std::optional<int> exit_status;         // If it is not to be the program's.

 private:
  void start_variants();
  void launch(unsigned id, Variant& variant, std::uint32_t slot);
  void kill_variant(unsigned id);
  bool kills_by_pid(unsigned id) const;
  void check_followers(bool if_evicted_only);
  void on_signals();
  void on_process_start(const Received& received);
  void on_process_end(ProcessId process);
  void on_cannot_run(const Received& received);

  // Of children that are reaped, but whose end is yet to be handled.
  std::map<pid_t, int> statuses_;
  Clock::time_point checked_at_ = Clock::now();
  Duration next_wait_{};
  std::vector<std::unique_ptr<Feature>> features_;
};

}  // namespace mvx

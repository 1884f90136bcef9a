// How a feature plugs into the supervisor.
//
// A feature owns its state. It overrides the hooks that it needs, and in its constructor it
// subscribes to the monitors' messages with `on`. mvx/cli/sessions.cc adds it to a run.
//
// Hooks and handlers run on the main thread. The feature that was added last is called first, and
// is destroyed first, so a feature can rely on those that were added before it.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "mvx/supervisor/dispatcher.h"

namespace mvx {

class Supervisor;

class Feature {
 public:
  explicit Feature(Supervisor& supervisor);
  Feature(const Feature&) = delete;
  Feature& operator=(const Feature&) = delete;
  virtual ~Feature() = default;

  // The variant's first process is about to be started.
  virtual void before_launch(unsigned /*id*/, const Build& /*build*/) {}
  // The leader has been launched, unless this is a replay. The tap and the followers come next.
  virtual void on_start() {}
  // Comes after each wait of the main loop. Unlike other hooks, it may run the event loop itself.
  virtual void after_events() {}
  // Comes five times a second, and as soon as the leader has evicted a follower. `evicted` has a
  // bit for each follower that the leader has stopped waiting for.
  virtual void check_followers(Duration /*elapsed*/, std::uint32_t /*evicted*/) {}
  // The run goes on for as long as any feature is busy.
  virtual bool is_busy() const { return false; }
  // All processes have ended. An Error from this fails the run, and the other features still
  // finish.
  virtual void on_finish() {}

  // `status` is as from wait, and is known only for mvx's own children. A feature returns true to
  // keep the process's slots in the arena, and must then release them itself.
  virtual bool on_process_end(ProcessId /*process*/, std::optional<int> /*status*/) {
    return false;
  }
  // A follower that has not diverged is about to be ended.
  virtual void on_drop(unsigned /*id*/, const std::string& /*reason*/) {}
  // The variant has got its end state, and the leader may still be waiting for it.
  virtual void on_end(unsigned /*id*/) {}
  // The process is about to be killed with its variant. A feature returns true if it has taken it
  // out of the table instead.
  virtual bool spare(ProcessId /*process*/) { return false; }
  // The variant's processes have been sent SIGKILL.
  virtual void on_kill(unsigned /*id*/) {}
  // Another variant is about to get this id, so all that is known about the earlier one must go.
  virtual void on_id_reuse(unsigned /*id*/) {}
  // The run's rules have been replaced.
  virtual void on_new_rules() {}
  // Why the follower must not come to lead, or nothing if the feature has no objection.
  virtual std::string objection_to(unsigned /*id*/) const { return {}; }
  // The leader is about to change, and all threads are parked.
  virtual void before_promotion() {}
  virtual void after_promotion() {}

  // These fill in the feature's part of the summary, which is also what `mvx status` shows.
  virtual void describe_run(nlohmann::ordered_json& /*run*/) const {}
  virtual void describe_variant(unsigned /*id*/, nlohmann::ordered_json& /*variant*/) const {}

 protected:
  void on(protocol::Topic topic, From from, Dispatcher::Handler handler) const;

  Supervisor& supervisor_;
  const RunOptions& options_;
  const SharedArena& arena_;
  const ProcessTable& processes_;
};

}  // namespace mvx

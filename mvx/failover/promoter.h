// The coordinator's part in a handover, which variants/protocol/handover.h lays out. It runs the
// event loop itself while it waits, so processes may end and followers diverge at any step.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "mvx/base/system.h"
#include "mvx/failover/lease.h"
#include "mvx/failover/process_state.h"
#include "mvx/supervisor/supervisor.h"

namespace mvx {

class Promoter : public Feature {
 public:
  struct Plan {
    unsigned successor = 0;
    bool is_rehearsal = false;
    // The slot of the leader's thread that is being held at a crash.
    std::optional<std::uint32_t> crashed_slot = {};
  };

  struct Outcome {
    // Followers that have crashed as the leader has, or have not come along in time.
    std::vector<unsigned> crashed_too;
    std::vector<unsigned> left_behind;
    std::vector<std::string> calls_cut_off;  // On connections that have been shut down.
  };

  explicit Promoter(Supervisor& supervisor);

  // Whether processes of the leader's have been killed. Their slots are kept for a successor.
  bool has_killed_processes() const { return !killed_.empty(); }
  // Frees those slots, if no follower can take over after all.
  void release_killed_processes();

  // If this throws a Refusal, nothing has changed and the leader goes on.
  Outcome hand_over(const Plan& plan);

 private:
  // The longest that a promotion keeps the program paused, and how long it tries for a good moment.
  static constexpr std::chrono::seconds kPatience{2};
  // After a crash there is no leader to go back to, so it is worth waiting much longer.
  static constexpr std::chrono::seconds kPatienceWithoutLeader{20};

  protocol::Handover& handover() const { return arena_.run().handover; }
  bool follows(unsigned variant) const {
    return (arena_.run().followers.members >> variant & 1) != 0;
  }
  std::vector<unsigned> followers() const;
  std::vector<std::uint32_t> live_slots(unsigned variant) const;
  std::optional<ProcessId> keeper_of(std::uint32_t slot) const;

  unsigned number_of(unsigned variant) const { return supervisor_.variants[variant].number; }

  bool on_process_end(ProcessId process, std::optional<int> status) override;
  void on_kill(unsigned id) override;
  bool is_busy() const override { return !keepers_.empty(); }
  void add_keeper(const Received& received);
  void serve_successor(const Received& received);
  void end_keepers();

  bool await(Clock::time_point deadline, const std::function<bool()>& is_done);
  void begin(protocol::Phase phase);
  bool has_done_phase(unsigned variant) const;
  void resume();

  Outcome attempt(const Plan& plan, Clock::time_point deadline);
  void pause_leader(Clock::time_point deadline);
  void await_followers(const Plan& plan, Clock::time_point deadline, Outcome& outcome);
  void check_refusal_reasons(const Plan& plan) const;
  void check_successor(Clock::time_point deadline);
  void collect_process_states(Clock::time_point deadline);
  std::map<pid_t, pid_t> match_threads() const;
  void check_stray_watches() const;
  std::vector<int> find_connections_in_doubt(const Plan& plan, Outcome& outcome) const;
  void commit(const Plan& plan, const Outcome& outcome);
  void retire_leader(unsigned predecessor);
  void alias_pids(unsigned successor) const;

  ProcessTable keepers_;
  std::vector<ProcessId> killed_;
  // One of those was running program code, so its followers may have stored more to shared memory.
  bool was_killed_in_turn_ = false;
  std::map<std::uint32_t, std::vector<protocol::PendingItem>> pending_items_;
  std::map<std::uint32_t, ProcessState> process_states_;  // By slot.
  std::vector<Lease> leases_;
  pid_t first_group_ = 0;  // The real group and session of the leader's oldest process.
  pid_t first_session_ = 0;
};

}  // namespace mvx

// `mvx run`: starts the variants, stays off the data path, and decides what happens when a
// follower differs.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "mvx/channel.h"
#include "mvx/control.h"
#include "mvx/error.h"
#include "mvx/event_loop.h"
#include "mvx/file_store.h"
#include "mvx/inheritance.h"
#include "mvx/options.h"
#include "mvx/process_table.h"
#include "mvx/report.h"
#include "mvx/rules_file.h"
#include "mvx/shared_arena.h"
#include "mvx/signal_relay.h"
#include "mvx/stall_watch.h"
#include "mvx/succession.h"
#include "mvx/summary.h"

namespace mvx {

class Coordinator {
 public:
  explicit Coordinator(const RunOptions& options);

  // Returns mvx's exit status once the program's last process has ended.
  int run();

 private:
  struct Variant {
    // Set if mvx has ended it, or it has died out of turn.
    std::optional<VariantState> fate;
    std::optional<Lifeline> group;  // Of a follower.
    pid_t first_pid = 0;
    std::optional<int> first_status;  // As from wait.
    std::set<std::string> warnings;
    std::optional<Received> last_evidence;  // From a thread that may be hanging.
    StallWatch stall_watch;
    // By slot. A process is announced twice, by itself and by its parent.
    std::map<std::uint32_t, std::uint32_t> announced_generation;
  };

  void start_variants();
  void supervise();
  void write_summary(Descriptor file);

  void read_messages();
  void handle(Received& received);
  void handle_leader(Received& received, ProcessId sender);
  void handle_follower(Received& received, ProcessId sender);
  void on_process_start(const Received& received);
  void on_process_end(ProcessId process);
  void on_signals();
  void on_notice(const protocol::Message& message);
  void look_for_stalls(Duration elapsed);

  Finding finding_from(Received& received, unsigned variant);
  void diverge(unsigned variant, VariantState fate, protocol::DivergenceKind kind,
               std::string reason);
  void diverge(VariantState fate, Finding finding);
  void report(Finding finding);
  void end_variant(unsigned variant, VariantState fate);
  void end_leader();
  void end_all_variants();

  // leadership.cc
  void on_request(ControlServer::Request request);
  void serve_requests();
  void serve(const Json& request);
  Succession::Outcome change_leader(const Succession::Plan& plan);
  std::vector<unsigned> candidates_for_takeover() const;
  void take_over();

  const std::optional<int>& first_status() const { return variants_[first_leader_].first_status; }
  // A confined follower could name any process as its child. It cannot leave its group, and is
  // killed as that.
  bool kills_by_pid(unsigned variant) const { return variant == leader() || arena_.run().failover; }
  unsigned leader() const { return arena_.run().leader; }
  Summary summarise() const;

  const RunOptions& options_;
  // The order matters: the first of these must see the process as it was started.
  Inheritance inheritance_;
  std::vector<Build> builds_;
  RulesFile rules_;
  SignalRelay signals_;
  EventLoop loop_;
  ControlServer control_;
  SharedArena arena_;
  Channel channel_;
  FileStore files_;
  Reporter reporter_;
  ProcessTable processes_;
  Succession succession_;
  std::vector<Variant> variants_;

  unsigned first_leader_ = 0;      // The variant that led the first process last.
  std::map<pid_t, int> statuses_;  // Of mvx's children, until their end is dealt with.
  std::deque<ControlServer::Request> requests_;
  // By slot, from a leader that is being held.
  std::map<std::uint32_t, std::shared_ptr<const Descriptor>> leader_evidence_;
  struct Survivor {
    std::uint32_t slot;
    Finding finding;
  };
  std::map<unsigned, Survivor> survivors_;  // Followers that have not crashed with the leader.
  std::optional<Error> failure_;
  unsigned divergences_ = 0;
  std::set<std::string> notices_;
  std::set<std::string> not_diversified_;
};

}  // namespace mvx

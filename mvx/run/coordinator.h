// `mvx run` and `mvx replay`: starts the variants, stays off the data path, and decides what
// happens when a follower differs.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "mvx/control/control.h"
#include "mvx/error.h"
#include "mvx/event_loop.h"
#include "mvx/failover/succession.h"
#include "mvx/files/outputs.h"
#include "mvx/flow/guard.h"
#include "mvx/options.h"
#include "mvx/recording/reader.h"
#include "mvx/report/report.h"
#include "mvx/rules/rules_file.h"
#include "mvx/run/channel.h"
#include "mvx/run/ending.h"
#include "mvx/run/executable_guards.h"
#include "mvx/run/file_store.h"
#include "mvx/run/inheritance.h"
#include "mvx/run/injector.h"
#include "mvx/run/launcher.h"
#include "mvx/run/process_table.h"
#include "mvx/run/shared_arena.h"
#include "mvx/run/signal_relay.h"
#include "mvx/run/spare_time.h"
#include "mvx/run/stall_watch.h"
#include "mvx/run/summary.h"
#include "mvx/tap/tap.h"

namespace mvx {

namespace recording {
class CatchUp;
class Playback;
class Recorder;
}  // namespace recording

struct JoinRequest;

class Coordinator {
 public:
  // `recording` is the file of `options.replay`.
  explicit Coordinator(const RunOptions& options, std::optional<recording::Reader> recording = {});
  ~Coordinator();

  // Returns how mvx is to end, once the program's last process has ended.
  Ending run();

 private:
  static constexpr std::chrono::milliseconds kStallCheckPeriod{200};

  struct Variant {
    // Set if mvx has ended it, or it has died out of turn.
    std::optional<VariantState> fate;
    std::optional<Lifeline> group;  // Of a follower.
    pid_t first_pid = 0;
    std::optional<int> first_status;  // As from wait.
    std::set<std::string> warnings;
    unsigned offers = 0;                    // Of files, by a follower.
    std::optional<Received> last_evidence;  // From a thread that may be hanging.
    StallWatch stall_watch;
    SpareTime spare_time;
    std::string join_failure;
    bool has_loaded_program = false;
    bool lacks_policy = false;       // The flow policy is not for its build.
    bool lacks_confinement = false;  // Its seccomp filter could not be installed.
    bool is_debugged = false;
    pid_t debugged_pid = 0;  // It has diverged, and the variant is left alive until this has ended.
    // By slot. A process is announced twice, by itself and by its parent.
    std::map<std::uint32_t, std::uint32_t> announced_generation;
  };

  std::vector<Program> prepare_programs();
  void start_variants();
  void launch(unsigned variant, const Program& program);
  void supervise();
  void write_summary(files::OutputFile& file);
  void on_process_end(ProcessId process);
  void on_signals();
  void mention_full_arena();

  // starting.cc
  void open_outputs(const std::vector<Program>& programs);
  void keep_outputs_if_started();

  // messages.cc
  void open_channel(unsigned variant);
  void read_messages();
  void read_messages_of(unsigned variant);
  void handle(Received& received);
  void handle_leader(Received& received, ProcessId sender);
  void handle_follower(Received& received, ProcessId sender);
  void on_process_start(const Received& received);
  void on_failure(const protocol::Message& message, ProcessId sender);
  void on_notice(const protocol::Message& message);

  // requests.cc
  bool serve_descriptors(Received& received);
  void serve_follower(const Received& received, ProcessId sender);

  // divergences.cc
  void look_for_stalls();
  void drop_evicted_followers();
  Finding finding_from(Received& received, unsigned variant);
  void diverge(unsigned variant, VariantState fate, protocol::DivergenceKind kind,
               std::string reason);
  void diverge(VariantState fate, Finding finding);
  void report(Finding finding);
  void end_variant(unsigned variant, VariantState fate);
  void dismiss(unsigned variant);
  void end_leader();
  void end_all_variants();

  // leadership.cc
  void on_request(ControlServer::Request request);
  void serve_requests();
  Json serve(const Json& request);
  void serve_for_follower(const Json& request);
  Succession::Outcome change_leader(const Succession::Plan& plan);
  std::vector<unsigned> candidates_for_takeover() const;
  void take_over();

  // joining.cc
  void start_recording(const Program& leaders);
  void stop_recording(recording::End end);
  unsigned join(const JoinRequest& request);
  void adopt_rules(const std::string& path);
  void tend_join();
  void give_up_join(const std::string& reason);
  bool is_joining(unsigned variant) const { return join_ && join_->variant == variant; }

  // tooling.cc
  void start_tools();
  void finish_tools();
  bool handle_for_tools(Received& received, ProcessId sender);
  void on_new_code(Received& received, ProcessId sender);
  void on_flow_step(Received& received, ProcessId sender);

  // replaying.cc
  void start_playback();
  void tend_playback();
  bool has_stalled_in_replay(unsigned variant, Duration elapsed);
  void add_recorded_evidence(Finding& finding, std::uint32_t slot);
  void on_pause(const protocol::Message& message, ProcessId sender);

  const std::optional<int>& first_status() const { return variants_[first_leader_].first_status; }
  // A confined follower could name any process as its child. It cannot leave its group, and is
  // killed as that.
  bool kills_by_pid(unsigned variant) const {
    return variant == leader() || !arena_.run().confined;
  }
  unsigned leader() const { return arena_.run().leader; }
  Summary summarise() const;

  const RunOptions& options_;
  // The order matters: the first of these must see the process as it was started.
  Inheritance inheritance_;
  std::optional<recording::Reader> recording_;  // Until the playback has it.
  Origin origin_;
  std::vector<Build> builds_;
  RulesFile rules_;
  SignalRelay signals_;
  EventLoop loop_;
  std::optional<ControlServer> control_;  // A replay has none.
  SharedArena arena_;
  std::deque<Channel> channels_;  // By variant.
  FileStore files_;
  Reporter reporter_;
  ProcessTable processes_;
  ExecutableGuards guards_{arena_, processes_};

  Succession succession_;
  Launcher launcher_;
  Program first_program_;
  std::vector<Variant> variants_;

  std::optional<files::Outputs> outputs_;
  Injector injector_;
  std::optional<flow::Guard> flow_;
  std::optional<PluginHost> plugin_host_;
  std::unique_ptr<trace::Tracer> tracer_;

  // These have threads, which end first.
  std::unique_ptr<recording::Recorder> recorder_;
  std::optional<Tap> tap_;
  std::unique_ptr<recording::Playback> playback_;
  struct Join {
    std::unique_ptr<recording::CatchUp> catch_up;
    unsigned variant;
    double patience;
    std::uint64_t least_lag;
    std::chrono::steady_clock::time_point gained_at;
  };
  std::optional<Join> join_;
  std::vector<Descriptor> debugged_files_;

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
  bool has_failed_in_part_ = false;  // A process other than the first could not go on.
  std::chrono::steady_clock::time_point stalls_checked_at_ = std::chrono::steady_clock::now();
  unsigned divergences_ = 0;
  std::set<std::string> notices_;
  std::set<std::string> not_diversified_;
};

}  // namespace mvx

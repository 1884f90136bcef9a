// `mvx run`: starts the variants, stays off the data path, and decides what happens when a
// follower differs.
#pragma once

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
#include "mvx/shared_arena.h"
#include "mvx/signal_relay.h"
#include "mvx/stall_watch.h"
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
    StallWatch stall_watch;
    // By slot. A process is announced twice, by itself and by its parent.
    std::map<std::uint32_t, std::uint32_t> announced_generation;
  };

  void start_variants();
  void supervise();
  void write_summary(Descriptor file);

  void read_messages();
  void handle(Received& received);
  void on_process_start(const Received& received);
  void on_process_end(ProcessId process);
  void on_signals();
  void on_notice(const protocol::Message& message);
  void look_for_stalls(Duration elapsed);

  void diverge(unsigned variant, VariantState fate, const protocol::Divergence& divergence,
               std::string reason);
  void end_variant(unsigned variant, VariantState fate);
  void end_all_variants();

  unsigned leader() const { return arena_.run().leader; }
  Summary summarise() const;

  const RunOptions& options_;
  // The order matters: the first of these must see the process as it was started.
  Inheritance inheritance_;
  SignalRelay signals_;
  EventLoop loop_;
  ControlServer control_;
  SharedArena arena_;
  Channel channel_;
  FileStore files_;
  Reporter reporter_;
  ProcessTable processes_;
  std::vector<Variant> variants_;

  pid_t first_pid_ = 0;
  std::optional<int> first_status_;  // As from wait.
  std::optional<Error> failure_;
  unsigned divergences_ = 0;
  std::set<std::string> notices_;
  std::set<std::string> not_diversified_;
};

}  // namespace mvx

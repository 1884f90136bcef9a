// The options of `mvx run`, and of the commands that are built on it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "mvx/quirks/quirk.h"
#include "variants/protocol/arena.h"

namespace mvx {

class FileCache;

enum class Layout { kAuto, kDisjoint, kCode, kSame, kScattered };
enum class Order { kExact, kRelaxed };
enum class OnDivergence { kDrop, kStop, kContinue };

// The argument of a --follower, a --replace or an --overlay.
struct OtherBuild {
  enum class Kind { kCommand, kReplacement, kOverlay };

  Kind kind = Kind::kCommand;
  std::string text;
};

struct TraceOptions {
  std::filesystem::path output;          // Empty for stderr.
  std::vector<std::string> expressions;  // Of -e.
  bool counts = false;
  unsigned string_limit = 32;
  int time_detail = 0;  // How often -t was given.
  bool shows_durations = false;
  bool shows_pids = false;  // -f. Children are followed anyway.
  bool json = false;
};

// A library, and then its arguments.
using PluginCommand = std::vector<std::string>;

// These do not change once a run has started.
struct RunOptions {
  bool is_for_tool() const { return trace || flow.mode == protocol::FlowSettings::Mode::kLearn; }
  unsigned copies() const {
    return variants.value_or(other_builds.empty() && !is_for_tool() ? 2 : 1);
  }
  // Whether the copies that follow are perturbed. See variants/protocol/diversity.h.
  bool perturbs() const { return layout == Layout::kScattered || fills_heap; }
  bool has_failover() const {
    return failover.value_or(!perturbs() && (!other_builds.empty() || !record.empty()) &&
                             lockstep == protocol::Lockstep::kOff);
  }
  bool stops_on_divergence() const {
    return on_divergence ? on_divergence == OnDivergence::kStop
                         : lockstep != protocol::Lockstep::kOff;
  }

  bool respawns() const { return respawn.value_or(!stops_on_divergence() && !perturbs()); }

  std::vector<std::string> command;
  std::optional<unsigned> variants;
  std::vector<OtherBuild> other_builds;
  std::optional<bool> failover;
  std::optional<bool> respawn;
  std::filesystem::path rules;  // Empty for none.
  Layout layout = Layout::kAuto;
  bool fills_heap = false;
  Quirks quirks = built_in_quirks();
  Order order = Order::kExact;
  protocol::Lockstep lockstep = protocol::Lockstep::kOff;
  std::optional<bool> isolate;
  std::optional<OnDivergence> on_divergence;
  double stall_timeout = 5;
  std::uint64_t max_lag = std::uint64_t{256} << 20;
  std::filesystem::path report_dir;  // Empty for the default.
  std::string on_report;
  unsigned max_reports = 1000;
  std::filesystem::path summary;  // Empty for none.
  int divergence_exit_code = 123;
  std::string name;  // Empty for mvx's pid.
  bool detach = false;
  bool no_rewrite = false;
  protocol::Waivers waived{};
  std::filesystem::path record;  // Empty for none.
  std::uint64_t record_limit = std::uint64_t{16} << 30;
  std::uint64_t record_last = 0;        // Or 0 for all.
  std::optional<unsigned> record_keep;  // How many earlier recordings stay, if not all.
  std::filesystem::path replay;         // Empty unless this is a replay.
  protocol::Breakpoint breakpoint;
  bool is_for_triage = false;
  protocol::Watchpoint watchpoint{};
  const FileCache* file_cache = nullptr;

  std::optional<TraceOptions> trace;
  std::vector<std::string> injections;
  std::optional<std::uint64_t> seed;
  std::filesystem::path flow_file;
  protocol::FlowSettings flow;
  std::vector<PluginCommand> plugins;
};

}  // namespace mvx

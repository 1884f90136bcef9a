// Random programs give their native results while their followers are stopped, killed, dropped,
// replaced, joined and promoted at random, and nothing outlives mvx even if that is killed.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/mvx_run.h"
#include "tests/harness/recording.h"
#include "tests/harness/respawn.h"

namespace mvx::test {
namespace {

namespace fs = std::filesystem;

// Enough for each of kActions to land.
constexpr uint64_t kDefaultRuns = 20;

const Words kActions = {"stop", "kill",     "drop",   "promote", "rehearse",
                        "join", "kill mvx", "replay", "seed",    "respawn"};

// How often each action has landed, and each refusal has been given.
using Tally = std::map<std::string, int>;

void Require(bool condition, const std::string& problem) {
  if (!condition) throw std::runtime_error(problem);
}

template <typename Value>
std::string Text(const Value& value) {
  return (std::ostringstream() << value).str();
}

// The pid that has made each System V segment, by the segment's id.
std::map<int, pid_t> SegmentCreators() {
  std::map<int, pid_t> creators;
  std::ifstream segments("/proc/sysvipc/shm");
  for (std::string line; std::getline(segments, line);) {
    std::string skipped;
    int id = 0;
    pid_t creator = 0;
    if (std::istringstream(line) >> skipped >> id >> skipped >> skipped >> creator)
      creators[id] = creator;
  }
  return creators;
}

class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  uint64_t Below(uint64_t limit) { return engine_() % limit; }
  bool OneIn(uint64_t count) { return Below(count) == 0; }

 private:
  std::mt19937_64 engine_;
};

Words ChaosProgram(uint64_t seed) { return {Program("chaos"), "run", fmt::format("{:x}", seed)}; }

// The lines of each file in the working folder.
using Files = std::map<std::string, Words>;

Files ReadFiles(const Scratch& scratch) {
  Files files;
  for (const auto& entry : fs::directory_iterator(scratch.work())) {
    const std::string name = entry.path().filename();
    if (name == kRecording) continue;
    Words& lines = files[name];
    std::ifstream file(entry.path());
    for (std::string line; std::getline(file, line);) lines.push_back(line);
    // All workers append to it, in any order.
    if (name == "common") std::ranges::sort(lines);
  }
  return files;
}

struct Native {
  explicit Native(uint64_t seed) {
    const Scratch scratch;
    Process process = scratch.Start(ChaosProgram(seed));
    process.Send("abcdefgh");
    outcome = process.Wait();
    Require(outcome.out.ends_with("finished\n") && outcome.err.empty(),
            "it fails natively: " + Text(outcome));
    files = ReadFiles(scratch);
    for (size_t at = 0; (at = outcome.out.find("checkpoint", at)) != std::string::npos; ++at)
      ++checkpoints;
  }

  Outcome outcome;
  Files files;
  int checkpoints = 0;
};

struct Setup {
  explicit Setup(Dice& dice) {
    const uint64_t variants = 2 + dice.Below(3);
    const bool has_other_build = dice.OneIn(4);
    has_failover = !dice.OneIn(4);
    is_recorded = dice.OneIn(3);
    respawns = dice.OneIn(2);
    // The driver continues what it stops, however long a busy machine makes that take.
    options = Concat({{"--variants", std::to_string(variants - (has_other_build ? 1 : 0)),
                       "--failover", has_failover ? "on" : "off", "--stall-timeout", "3600",
                       "--respawn", respawns ? "on" : "off"},
                      has_other_build ? kNewBuild : Words{},
                      is_recorded ? Words{"--record", kRecording} : Words{},
                      dice.OneIn(4) ? Words{"--no-rewrite"} : Words{}});
  }

  Words options;
  bool has_failover;
  bool is_recorded;
  bool respawns;
};

// One seed's run under mvx.
class Trial {
 public:
  Trial(uint64_t seed, const Native& native, Tally& tally)
      : native_(native),
        tally_(tally),
        dice_(seed),
        setup_(dice_),
        name_(fmt::format("chaos-{}-{}.", getpid(), seed)),
        run_(scratch_, Concat({setup_.options, {"--name", name_}}), ChaosProgram(seed)),
        pids_{run_.process().pid()} {}

  void Run() {
    // Drawn first, because what the actions draw depends on what they find.
    const bool ends_in_kill = dice_.OneIn(6);
    const int last = ends_in_kill ? static_cast<int>(dice_.Below(native_.checkpoints)) : -1;
    while (released_ < native_.checkpoints && !has_killed_mvx_) {
      run_.process().ReadUntil("checkpoint\n");
      is_held_ = true;
      ActAtCheckpoint(released_ == last);
    }
    const RunResult result = run_.Wait();
    ending_ = Text(result);
    CheckReports(result);
    if (result.outcome.killed_by_signal && has_killed_mvx_) {
      ++tally_["kill mvx"];
      CheckPartialEffects(result);
    } else {
      CheckEffects(result);
      CheckVariants(result);
    }
    CheckNothingLeft();
    if (setup_.is_recorded) CheckReplay(result);
  }

  // For a failure.
  std::string Story() const {
    return fmt::format("options: {}\nactions: {}\n{}\n{}", fmt::join(setup_.options, " "),
                       fmt::join(history_, "; "), ending_, DescribeDescendants(getpid()));
  }

 private:
  void ActAtCheckpoint(bool kills_mvx) {
    for (uint64_t left = 1 + dice_.Below(2); left > 0; --left) {
      // The action then races with the end of the phase, or of the program.
      if (dice_.OneIn(4)) Release();
      if (Look()) Act(kills_mvx && left == 1);
    }
    if (kills_mvx) KillMvx();
    if (is_held_ && !has_killed_mvx_ && dice_.OneIn(2))
      run_.process().WaitUntil("the replacements",
                               [&] { return Look() && !status_.contains("respawn"); });
    Release();
  }

  // One command, with signals to followers and to mvx before it or in the middle of it.
  void Act(bool kills_mvx) {
    std::optional<Target> stopped;
    if (const auto variant = PickFollower(); variant && dice_.OneIn(3)) {
      const pid_t pid = PickProcess(*variant);
      Note(fmt::format("stop {} of variant {}", pid, *variant));
      if (stopped.emplace(pid).Signal(SIGSTOP)) ++tally_["stop"];
    }
    if (dice_.OneIn(setup_.respawns ? 3 : 10)) KillFollower(PickFollower());

    const std::optional<size_t> subject = PickFollower();
    const auto [action, words] = PickCommand(subject);
    Note(fmt::format("{}", fmt::join(words, " ")));
    Process command = scratch_.Start(Concat({{Mvx()}, words}));
    if (stopped || kills_mvx || dice_.OneIn(4)) {
      // This takes about as long as the command needs to reach the run.
      Control({"status"});
      // Not the successor, which may lead by now.
      if (const auto other = PickFollower(); other != subject && dice_.OneIn(3))
        KillFollower(other);
      if (dice_.OneIn(4)) Release();
      if (kills_mvx) KillMvx();
    }
    // After the end of mvx, it has to die without this.
    if (stopped && !has_killed_mvx_) {
      Note("continue");
      stopped->Signal(SIGCONT);
    }
    Judge(action, subject, command.Wait());
  }

  std::pair<std::string, Words> PickCommand(std::optional<size_t> follower) {
    if (setup_.is_recorded && dice_.OneIn(follower ? 3 : 1))
      return {"join", Concat({{"join"}, dice_.OneIn(3) ? kNewBuild : Words{}})};
    if (dice_.OneIn(follower ? 6 : 1)) return {"seed", {"join"}};
    const std::string id = std::to_string(*follower);
    if (dice_.OneIn(setup_.has_failover ? 8 : 3)) return {"drop", {"drop", id}};
    if (!setup_.has_failover) return {"status", {"status"}};
    if (dice_.OneIn(5)) return {"rehearse", {"promote", "--check", id}};
    return {"promote", {"promote", id}};
  }

  void Judge(const std::string& action, std::optional<size_t> subject, const Outcome& outcome) {
    if (outcome.status == 0) {
      if (action != "status") ++tally_[action];
      if (action == "drop") dropped_.insert(subject.value_or(0));
      if (action != "promote") return;
      has_promoted_ = true;
      Require(!Look() || status_.at("variants").at(subject.value_or(0)).at("role") == "leader",
              "the promoted variant does not lead: " + status_.dump());
      return;
    }
    std::string reason = outcome.err.substr(0, outcome.err.find('\n'));
    Note(reason);
    const bool is_promotion = action == "promote" || action == "rehearse";
    const bool is_too_late = action == "drop" && killed_.contains(subject.value_or(0));
    const bool is_join = action == "join" || action == "seed";
    if (is_join) NoteReports();
    if (reason.ends_with("the run has just ended") && !MayHaveEnded())
      ending_ = Text(run_.process().Wait());
    // A stopped follower may be one that is being seeded, and a killed one too.
    const bool is_crowded =
        is_join && (reason.ends_with("is still joining") || reason.ends_with("was killed"));
    Require(outcome.status == kFailureStatus &&
                (is_promotion || is_too_late || is_crowded || MayHaveEnded()),
            "a command has failed: " + Text(outcome));
    std::ranges::replace_if(reason, [](char c) { return c >= '0' && c <= '9'; }, 'N');
    if (is_promotion) ++tally_["refused: " + reason];
  }

  void KillFollower(std::optional<size_t> variant) {
    if (!variant) return;
    // What is left of a former leader stands for the program, which a second kill would end.
    if (has_promoted_ &&
        killed_.count(*variant) > status_.at("variants").at(*variant).at("restarts"))
      return;
    const pid_t pid = PickProcess(*variant);
    Note(fmt::format("kill {} of variant {}", pid, *variant));
    if (Target(pid).Signal(SIGKILL)) killed_.insert(*variant);
  }

  void KillMvx() {
    if (std::exchange(has_killed_mvx_, true)) return;
    Note("kill mvx");
    Target(run_.process().pid()).Signal(SIGKILL);
  }

  void Release() {
    if (!std::exchange(is_held_, false) || has_killed_mvx_) return;
    Note("release");
    run_.process().Send(std::string(1, static_cast<char>('a' + released_++)));
  }

  bool MayHaveEnded() const { return has_killed_mvx_ || released_ == native_.checkpoints; }

  Outcome Control(const Words& words) const { return scratch_.Run(Concat({{Mvx()}, words})); }

  // Brings status_ up to date, unless the run has ended.
  bool Look() {
    const Outcome outcome = Control({"status", "--json"});
    if (outcome.status == kFailureStatus && MayHaveEnded()) return false;
    if (outcome.status != 0) throw std::runtime_error("no status: " + Text(outcome));
    status_ = Json::parse(outcome.out);
    for (const Json& variant : status_.at("variants")) {
      for (const Json& pid : variant.at("pids")) pids_.insert(pid.get<pid_t>());
    }
    return true;
  }

  std::optional<size_t> PickFollower() {
    std::vector<size_t> ids;
    for (const Json& variant : status_.at("variants")) {
      if (variant.at("role") == "follower" && variant.at("state") == "running")
        ids.push_back(variant.at("id"));
    }
    return ids.empty() ? std::nullopt : std::optional(ids[dice_.Below(ids.size())]);
  }

  pid_t PickProcess(size_t variant) {
    const Json& pids = status_.at("variants").at(variant).at("pids");
    return pids.at(dice_.Below(pids.size()));
  }

  void Note(const std::string& event) { history_.push_back(event); }

  // As text, since mvx may still be writing one.
  void NoteReports() {
    std::error_code none;
    for (const auto& entry : fs::directory_iterator(scratch_.state() / "mvx", none))
      Note(ReadFile(entry.path()));
  }

  // A process that was about to end may be killed without one.
  void CheckReports(const RunResult& result) {
    for (const Json& report : result.reports) {
      const size_t variant = report.at("variant");
      reported_[variant] += report.at("count").get<size_t>();
      Require(report.at("kind") == "crash" && reported_[variant] <= killed_.count(variant),
              "no kill explains this report: " + report.value("message", ""));
      ++tally_["kill"];
    }
  }

  void CheckEffects(const RunResult& result) const {
    Require(result.outcome.out == native_.outcome.out, "the output is not the native one");
    Require(ReadFiles(scratch_) == native_.files, "the files are not the native ones");
    Require(result.outcome.status == (reported_.empty() ? native_.outcome.status : kDivergedStatus),
            "the status is wrong");
    Require(std::ranges::count(result.outcome.err, '\n') == result.summary.at("divergences"),
            "stderr does not have one line for each report");
  }

  // Stderr may hold a complaint from a process that has outlived another for a moment.
  void CheckPartialEffects(const RunResult& result) const {
    Require(result.outcome.status == 128 + SIGKILL, "the status is wrong");
    Require(native_.outcome.out.starts_with(result.outcome.out),
            "the output is not the native one");
    for (const auto& [name, lines] : ReadFiles(scratch_)) {
      if (name != "common" && !name.starts_with("log-")) continue;
      const Words& all = native_.files.at(name);
      Require(name == "common" ? std::ranges::includes(all, lines)
                               : std::ranges::mismatch(lines, all).in1 == lines.end(),
              name + " is not a part of the native file");
    }
  }

  void CheckVariants(const RunResult& result) {
    size_t reported = 0;
    for (const auto& [variant, count] : reported_) reported += count;
    Require(result.summary.at("divergences") == reported, "a divergence has no report");
    for (const Json& variant : result.summary.at("variants")) {
      const size_t id = variant.at("id");
      const bool is_dropped = dropped_.contains(id) ||
                              variant.value("join_failure", "") == "the program has ended" ||
                              variant.value("join_failure", "").ends_with("was killed");
      const size_t restarts = variant.at("restarts");
      tally_["respawn"] += static_cast<int>(restarts);
      const char* state = reported_.contains(id) && reported_.at(id) > restarts ? "crashed"
                          : is_dropped                                          ? "dropped"
                                                                                : "exited";
      Require(variant.at("state") == state, fmt::format("variant {} has not {}", id, state));
      Require(variant.at("state") != "exited" || variant.at("lag") == 0 || killed_.contains(id),
              fmt::format("variant {} has not made all calls", id));
    }
  }

  // The run's memfds go with the last process or socket that holds them.
  void CheckNothingLeft() const {
    Require(AwaitDescendants(), "a process is left");
    // The kernel takes an io_uring down, and lets go of its sockets, after the process has gone.
    const auto deadline = std::chrono::steady_clock::now() + kTimeLimit;
    while (ReadFile("/proc/net/unix").find(name_) != std::string::npos) {
      Require(std::chrono::steady_clock::now() < deadline, "the control socket is left");
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    Require(fs::is_empty(scratch_.runtime()), "a file is left in the runtime folder");
    for (const auto& entry : fs::directory_iterator("/dev/shm")) {
      Require(!entry.path().filename().string().starts_with("mvx") ||
                  shared_before_.contains(entry.path()),
              entry.path().string() + " is left");
    }
    // An older segment's creator may have had one of this run's pids.
    for (const auto& [id, creator] : SegmentCreators()) {
      Require(segments_before_.contains(id) || !pids_.contains(creator),
              fmt::format("the System V segment {} of process {} is left", id, creator));
    }
  }

  // A killed mvx cuts the file short.
  void CheckReplay(const RunResult& original) {
    // A replayed copy could not execute a program once another build has come to lead.
    const bool has_other_build = std::ranges::any_of(
        Concat({setup_.options, history_}),
        [](const std::string& word) { return word.ends_with(kNewBuild.back()); });
    const RunResult replay =
        Replay(scratch_, has_other_build && has_promoted_ ? kNewBuild : Words{});
    ending_ += "\nreplay: " + Text(replay);
    const int status = replay.outcome.status;
    Require(replay.reports.empty(), "the replay has diverged");
    Require(native_.outcome.out.starts_with(replay.outcome.out),
            "the replay prints something else");
    if (original.outcome.killed_by_signal) {
      Require(status == kFailureStatus || status == 0 || status == native_.outcome.status,
              "the replay's status is wrong");
    } else {
      Require(status == native_.outcome.status && replay.outcome.out == native_.outcome.out &&
                  replay.outcome.err.empty(),
              "the replay does not give the native result");
      ++tally_["replay"];
    }
    Require(AwaitDescendants(), "a process of the replay is left");
  }

  const Native& native_;
  Tally& tally_;
  Dice dice_;
  const Setup setup_;
  const std::set<fs::path> shared_before_{fs::directory_iterator("/dev/shm"),
                                          fs::directory_iterator()};
  const std::map<int, pid_t> segments_before_ = SegmentCreators();
  const std::string name_;
  const Scratch scratch_;
  MvxRun run_;

  Json status_;
  // All that the run is known to have had.
  std::set<pid_t> pids_;
  // How many checkpoints the program has been let past, and whether it waits at the next.
  int released_ = 0;
  bool is_held_ = false;
  bool has_promoted_ = false;
  bool has_killed_mvx_ = false;
  // Variants.
  std::multiset<size_t> killed_;
  std::set<size_t> dropped_;
  std::map<size_t, size_t> reported_;

  Words history_;
  std::string ending_;
};

// Returns what went wrong, if anything did.
std::optional<std::string> Try(uint64_t seed, Tally& tally) {
  std::optional<Native> native;
  std::optional<Trial> trial;
  try {
    trial.emplace(seed, native.emplace(seed), tally).Run();
    return std::nullopt;
  } catch (const std::exception& error) {
    return fmt::format("{}\n{}", error.what(), trial ? trial->Story() : "");
  }
}

uint64_t Setting(const char* variable, uint64_t usual) {
  const char* value = std::getenv(variable);
  return value != nullptr ? std::stoull(value) : usual;
}

TEST_CASE("random programs give their native results whatever befalls their followers") {
  const uint64_t runs = Setting("MVX_CHAOS_RUNS", kDefaultRuns);
  const uint64_t first = Setting("MVX_CHAOS_FIRST_SEED", 1);
  Tally tally;
  std::vector<uint64_t> failed;
  for (uint64_t seed = first; seed - first < runs; ++seed) {
    if (const std::optional<std::string> problem = Try(seed, tally)) {
      std::cout << "chaos: seed " << seed << " failed: " << *problem << "\n\n" << std::flush;
      failed.push_back(seed);
    }
  }
  std::cout << fmt::format("chaos: {} runs from seed {}\n", runs, first);
  for (const auto& [what, count] : tally) std::cout << fmt::format("{:7} {}\n", count, what);

  CAPTURE(failed);
  CHECK(failed.empty());
  if (runs < kDefaultRuns) return;
  for (const std::string& action : kActions) {
    CAPTURE(action);
    CHECK(tally[action] > 0);
  }
}

}  // namespace
}  // namespace mvx::test

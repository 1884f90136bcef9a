// SQLite in WAL mode keeps its index in a shared mapping and guards it with POSIX locks. It loses
// no commit when its leader changes or dies.
#include <fmt/core.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/promotion.h"
#include "tests/harness/sqlite_writer.h"

namespace mvx::test {
namespace {

// Where the second writer is. The first is always the run's first process.
enum class Company { kNone, kInside, kOutside };

// What the first writer is doing when it is killed.
enum class Moment { kBetweenTransactions, kInOpenTransaction, kUnderLoad };

// One run with one database, from the start to the death of its leader.
class Trial {
 public:
  Trial(int seed, Mode mode, Company company)
      : random_(seed),
        scratch_(mode.user),
        company_(company),
        first_(scratch_, "first", Between(5, 200)),
        second_(scratch_, "second", Between(5, 200)) {
    CreateDatabase(scratch_);
    const std::string script =
        (company == Company::kInside ? second_.command() + " & " : "") + first_.command();
    run_.emplace(scratch_, Options(mode, kPromotableCopy), Words{"sh", "-c", script});
    if (company == Company::kOutside) {
      outsider_.emplace(Command{.words = {"sh", "-c", second_.command()},
                                .environment = {"PATH=/usr/bin:/bin"},
                                .folder = scratch_.work(),
                                .user = mode.user});
    }
    WriteInside(1);
  }

  int Between(int least, int most) {
    return least + static_cast<int>(random_() % (most - least + 1));
  }

  void WriteInside(int transactions) {
    Send(first_, transactions);
    Await(run_->process(), transactions);
  }

  void WriteOutside(int transactions) {
    Send(second_, transactions);
    Await(*outsider_, transactions);
  }

  // All writers make some transactions at the same time.
  void Load() {
    const int firsts = Between(1, 8);
    const int seconds = company_ == Company::kNone ? 0 : Between(1, 8);
    Send(first_, firsts);
    Send(second_, seconds);
    Await(run_->process(), firsts);
    Await(outsider_ ? *outsider_ : run_->process(), seconds);
  }

  // Returns whether the follower leads now.
  bool PromoteUnderLoad() {
    Load();
    Process promote = scratch_.Start({Mvx(), "promote", std::to_string(1 - leader_)});
    while (!promote.HasEnded()) Load();
    const Outcome outcome = promote.Wait();
    const bool promoted = WasPromoted(outcome);
    if (promoted) leader_ = 1 - leader_;
    if (!promoted) refusals_.insert(outcome.err);
    Load();
    return promoted;
  }

  // Kills the first writer, gives it more to do, ends the run and checks the database. Returns
  // whether a follower has done that work.
  bool KillAndCheck(Moment moment) {
    const std::vector<pid_t> pids = LeadersPids(run_->Status());
    const pid_t victim = FirstProcessAmong(pids);
    const int open_transaction = ++last_number_;
    if (moment == Moment::kInOpenTransaction) {
      first_.Begin(open_transaction, Between(1, 3000));
      first_.Echo("open");
      REQUIRE(run_->process().ReadLine() == "open");
    }
    if (moment == Moment::kUnderLoad) {
      Send(first_, 60);
      Await(run_->process(), Between(1, 10));
    } else {
      // Its last line of output is in doubt until it waits again.
      AwaitAsleep(run_->process(), pids);
    }
    SignalDescendant(victim, SIGKILL);
    // Until then it could still take input.
    while (StateOf(victim) != 'Z' && StateOf(victim) != 'X' && !run_->process().HasEnded())
      continue;

    if (moment == Moment::kInOpenTransaction) first_.Commit(open_transaction);
    Send(first_, Between(1, 5));
    const int last_of_first = last_number_;
    if (company_ != Company::kNone) Send(second_, Between(1, 5));
    return Finish(moment).contains(last_of_first);
  }

  const std::set<std::string>& refusals() const { return refusals_; }

 private:
  void Send(const SqliteWriter& writer, int transactions) {
    for (int i = 0; i < transactions; ++i) {
      writer.Begin(++last_number_, Between(1, 3000));
      writer.Commit(last_number_);
    }
  }

  static void Await(Process& process, int acknowledgements) {
    for (int i = 0; i < acknowledgements; ++i) process.ReadLine();
  }

  pid_t FirstProcessAmong(const std::vector<pid_t>& pids) {
    const std::vector<Child> children = ChildrenOf(run_->process().pid());
    const auto found = std::ranges::find_first_of(children, pids, {}, &Child::pid);
    REQUIRE(found != children.end());
    return found->pid;
  }

  // Returns the transactions that were acknowledged.
  std::set<int> Finish(Moment moment) {
    first_.Close();
    // The outsider stays until the run has ended, so that it is left with what mvx has done.
    if (!outsider_) second_.Close();
    const RunResult result = run_->Wait();
    INFO(result);
    std::set<int> acknowledged = Acknowledged(result.outcome.out);
    if (outsider_) {
      Send(second_, 1);
      second_.Close();
      const Outcome outside = outsider_->Wait();
      INFO(outside);
      CHECK(outside.status == 0);
      acknowledged.merge(Acknowledged(outside.out));
    }
    if (moment != Moment::kUnderLoad || company_ != Company::kInside) {
      // The variants may be set apart only by stores that a killed writer has not got to, and that
      // its follower makes in the sight of the second.
      for (const Json& report : result.reports) CHECK(report.at("kind") == "crash");
      CHECK(result.reports.size() <= 1);
    }
    CHECK_THAT(result.outcome.err, !Catch::Contains("error near line"));
    CheckDatabaseHolds(scratch_, acknowledged);
    CHECK(AwaitDescendants());
    return acknowledged;
  }

  std::mt19937 random_;
  const Scratch scratch_;
  Company company_;
  SqliteWriter first_;
  SqliteWriter second_;
  std::optional<MvxRun> run_;
  std::optional<Process> outsider_;
  size_t leader_ = 0;
  int last_number_ = 0;
  std::set<std::string> refusals_;
};

struct Tally {
  int runs = 0;
  int promotions = 0;
  int promoted = 0;
  int taken_over = 0;
};

// Each run has `promotions` promotions and then one kill. The seed decides everything else, but for
// the timing. MVX_SQLITE_SEED chooses a single run.
Tally RunTrials(const std::string& title, int runs, int promotions, Moment moment, bool outsider) {
  const std::vector<Mode> modes = OneModePerUser();
  const char* chosen = std::getenv("MVX_SQLITE_SEED");
  const int first_seed = chosen != nullptr ? std::stoi(chosen) : 1;
  Tally tally{.runs = chosen != nullptr ? 1 : runs};
  std::set<std::string> refusals;
  for (int seed = first_seed; seed < first_seed + tally.runs; ++seed) {
    const Mode mode = modes[seed % modes.size()];
    const Company inside = seed % 3 == 0 ? Company::kNone : Company::kInside;
    CAPTURE(title, seed, mode);
    Trial trial(seed, mode, outsider ? Company::kOutside : inside);
    trial.Load();
    for (int i = 0; i < promotions; ++i, ++tally.promotions) {
      if (trial.PromoteUnderLoad()) ++tally.promoted;
    }
    if (trial.KillAndCheck(moment)) ++tally.taken_over;
    refusals.insert(trial.refusals().begin(), trial.refusals().end());
  }
  std::cout << fmt::format("{}: {} of {} promotions and {} of {} kills ended with a new leader\n",
                           title, tally.promoted, tally.promotions, tally.taken_over, tally.runs);
  for (const std::string& refusal : refusals) std::cout << "  " << refusal;
  return tally;
}

TEST_CASE("a takeover does not undo the commits of a SQLite outside the run") {
  for (const Mode mode : OneModePerUser()) {
    CAPTURE(mode);
    Trial trial(1, mode, Company::kOutside);
    trial.WriteOutside(20);
    trial.KillAndCheck(Moment::kBetweenTransactions);
  }
}

TEST_CASE("SQLite loses no commit in 200 promotions and 50 kills") {
  const Tally tally = RunTrials("all writers inside", 50, 4, Moment::kBetweenTransactions, false);
  CHECK(100 * tally.promoted >= 95 * tally.promotions);
  CHECK(100 * tally.taken_over >= 95 * tally.runs);
}

TEST_CASE("SQLite loses no commit when its leader is killed in a transaction") {
  RunTrials("in an open transaction", 6, 1, Moment::kInOpenTransaction, false);
  RunTrials("under load", 12, 0, Moment::kUnderLoad, false);
}

TEST_CASE("SQLite loses no commit with a writer outside the run") {
  const Tally tally =
      RunTrials("an outsider, between transactions", 10, 4, Moment::kBetweenTransactions, true);
  CHECK(100 * tally.promoted >= 95 * tally.promotions);
  RunTrials("an outsider, under load", 4, 0, Moment::kUnderLoad, true);
}

}  // namespace
}  // namespace mvx::test

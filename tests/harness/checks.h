// The assertions that the end-to-end tests share.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/harness/mode.h"
#include "tests/harness/mvx_run.h"
#include "tests/harness/process.h"
#include "tests/harness/scratch.h"

namespace mvx::test {

// Says that the current test case cannot run here. The caller then returns.
void Skip(std::string_view reason);

bool CanTrapCpuid();

// Runs `test` in each mode, with a new Scratch.
void InEveryMode(const std::function<void(const Scratch&, Mode)>& test);
void InEveryModeWithFailover(const std::function<void(const Scratch&, Mode)>& test);
// For what rewriting has no bearing on.
void AsEachUser(const std::function<void(const Scratch&)>& test);

struct Agreement {
  // How the program must end natively. Two runs that fail alike prove nothing.
  int status = 0;
  int variants = 2;
  Words options = {};
  // Fills the working folder before each run.
  std::function<void(const Scratch&)> prepare = {};
  std::vector<Mode> modes = ModesWithFailover();
};

// The central check. In each mode, `program` gives the same output and status under mvx as it does
// natively, and every follower stays with the leader to the end. A program that exits with 77
// natively is skipped.
void CheckAgreesWithNative(const Words& program, const Agreement& agreement = {});

// Nothing diverged, and every variant made all of the leader's calls and ended in `state`.
void CheckFollowersKeptUp(const RunResult& result, int variants = 2,
                          std::string_view state = "exited");

// The run ended with `status` and nothing on stderr, nothing diverged, all variants reached the end
// and no process is left. Their numbers of calls may differ, as with other builds or a promotion.
void CheckAllAgreed(const RunResult& result, int status = 0);

// The run ended with one report, which is about `variant`, and no process is left. Returns it.
Json CheckOneReport(const RunResult& result, int variant, int status = kDivergedStatus);

// Over 99% of calls took the rewritten path, or, in a mode without rewriting, did not.
void CheckPathTaken(const RunResult& result, Mode mode);

// Waits for a run that has been under load and told to end. It succeeds with nothing on stderr, its
// follower has kept up, and its calls have taken the path that `mode` calls for.
void CheckCleanEnd(MvxRun& run, Mode mode = {});

// `text` is a single line, and one of mvx's own.
void CheckOneMvxLine(const std::string& text);

// An mvx command ended with `status`, and printed only one line with its reason.
void CheckRefusal(const Outcome& outcome, int status = kFailureStatus);

}  // namespace mvx::test

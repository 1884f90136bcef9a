// What the tests of promotion share.
#pragma once

#include <sys/types.h>

#include <vector>

#include "tests/harness/mode.h"
#include "tests/harness/mvx_run.h"
#include "tests/harness/process.h"

namespace mvx::test {

// The options for a follower of the same build that can be promoted.
inline const Words kPromotableCopy = {"--variants", "2", "--failover", "on"};

// One mode for each user, or only the one that MVX_TEST_MODE names.
std::vector<Mode> OneModePerUser();

// Whether `mvx promote` succeeded. If not, it must have refused in one line.
bool WasPromoted(const Outcome& outcome);

// Waits until variant 1 leads.
void AwaitTakeover(MvxRun& run);

// The real pids of the leader's processes, in what `mvx status --json` prints.
std::vector<pid_t> LeadersPids(const Json& status);

// As in ps, and X for a process that has gone.
char StateOf(pid_t pid);

// Waits until each of these processes of `owner` is blocked or has ended.
void AwaitAsleep(Process& owner, const std::vector<pid_t>& pids);

}  // namespace mvx::test

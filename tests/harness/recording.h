// Recording a run, and replaying it.
#pragma once

#include <string>

#include "tests/harness/mvx_run.h"
#include "tests/harness/process.h"
#include "tests/harness/scratch.h"

namespace mvx::test {

// In the working folder.
inline const std::string kRecording = "run.mvx";

// The options that record a leader with no follower.
inline const Words kRecordAlone = {"--variants", "1", "--record", kRecording};

// Records a lone leader, which must end with `status`.
RunResult Record(const Scratch& scratch, const Words& program, int status = 0,
                 const Words& options = {});

// Runs `mvx replay` to its end. The result holds only the reports of this replay.
RunResult Replay(const Scratch& scratch, const Words& options = {},
                 const std::string& file = kRecording);

// The replay gives the output and status of `original`, and its follower makes every recorded call
// and ends in the same state. No process is left.
void CheckReplays(const Scratch& scratch, const RunResult& original, const Words& options = {});

}  // namespace mvx::test

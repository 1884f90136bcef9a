// What the tests of seeded followers share.
#pragma once

#include <chrono>

#include "tests/harness/mvx_run.h"

namespace mvx::test {

// For tests of what a divergence does to a follower that is not replaced.
inline const Words kNoRespawn = {"--respawn", "off"};

// The variant with this id in a status or a summary, or null.
Json VariantIn(const Json& status, size_t id);

// Sends SIGKILL to all processes of a variant, or only to its oldest.
void KillVariant(const MvxRun& run, size_t id, bool all = true);

// Waits until the variant has been replaced at least so often, and has then made every call that
// the leader had made by that time. Returns its part of the status.
Json AwaitReplacement(MvxRun& run, size_t id, unsigned restarts);

// A run of programs/respawn/holds_state.c.
class Holder : public MvxRun {
 public:
  Holder(const Scratch& scratch, const Words& options);

  std::string Ask(const std::string& line);
  // The program uses all its state, and has the counts that it should.
  void Check();
  // Kills the variant, and returns its replacement's part of the status.
  Json Replace(size_t id = 1);
  // The variant follows to the end, and there have been just so many divergences.
  RunResult Finish(unsigned divergences, size_t id = 1);

 private:
  int checks_ = 0;
};

}  // namespace mvx::test

// Running the program on one input, and replaying that. Each run has a coordinator of its own, in
// a child of the worker.
#pragma once

#include "mvx/arena/file_cache.h"
#include "mvx/divergence/divergences.h"
#include "mvx/triage/options.h"
#include "mvx/triage/sightings.h"

namespace mvx::triage {

// Supervises a run or a replay, with the features that the second argument adds.
using Extension = std::function<void(Supervisor&, Divergences&)>;
using Session = std::function<void(const RunOptions&, const Extension&)>;

// What is wrong with one input, and does not keep the others from being run.
struct InputError : std::runtime_error {
  using runtime_error::runtime_error;
};

struct Observation {
  std::vector<Sighting> sightings;
  int status = 0;  // Of the first process, as from wait.
  bool has_code_layout = false;
  // The last part of the program's stdout and stderr, and mvx's own lines.
  std::array<std::string, 2> output;
  std::string notes;
};

class Runner {
 public:
  // `folder` is the runner's own.
  Runner(const Options& options, Session session, std::filesystem::path folder);

  const std::filesystem::path& folder() const { return folder_; }

  // The program gets a copy of the input, with the same name. Throws an Error if the program cannot
  // be started, and otherwise an InputError.
  Observation run(const std::filesystem::path& input, Diversity diversity, bool records = false);

  // Replays the last run that was recorded, with the addresses that `variant` had there. Returns
  // the hit, unless there is none in good time.
  std::optional<Sighting> watch(unsigned variant, const protocol::Watchpoint& watchpoint) const;

 private:
  std::filesystem::path recording() const { return folder_ / "recording"; }
  std::filesystem::path copy_input(const std::filesystem::path& input) const;
  Observation supervise(const RunOptions& run, const std::filesystem::path& standard_input,
                        Duration deadline) const;

  const Options& options_;
  Session session_;
  std::filesystem::path folder_;
  FileCache file_cache_;
  RunOptions recorded_;
};

}  // namespace mvx::triage

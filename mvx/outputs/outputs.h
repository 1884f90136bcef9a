// The files that mvx itself writes in a run. They are opened before the program starts, so that a
// bad path is found in time. If the program fails to start, all are put back as they were found.
#pragma once

#include <optional>

#include "mvx/files/output_file.h"
#include "mvx/recording/recording_file.h"
#include "mvx/supervisor/supervisor.h"

namespace mvx {

class Outputs : public Feature {
 public:
  // Throws if one cannot be opened, or is the same file as an input or as another output.
  explicit Outputs(Supervisor& supervisor);

  // Whether the program has started, so that the files are there to stay.
  bool are_kept() const { return are_kept_; }

  // Each is null if it was not asked for.
  files::OutputFile* trace() { return trace_ ? &*trace_ : nullptr; }
  recording::RecordingFile* recording() { return recording_ ? &*recording_ : nullptr; }

 private:
  void after_events() override;
  void on_finish() override;

  std::optional<files::OutputFile> summary_;
  std::optional<files::OutputFile> trace_;
  std::optional<recording::RecordingFile> recording_;
  bool are_kept_ = false;
};

}  // namespace mvx

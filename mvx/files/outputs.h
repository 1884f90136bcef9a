// The files that mvx itself writes in a run. They are opened before the program starts, so that a
// bad path is found in time. Unless `keep` is called, all are put back as they were found.
#pragma once

#include <optional>
#include <vector>

#include "mvx/files/inputs.h"
#include "mvx/files/output_file.h"
#include "mvx/options.h"
#include "mvx/recording/recording_file.h"

namespace mvx::files {

class Outputs {
 public:
  // Throws if one cannot be opened, or is the same file as an input or as another output.
  Outputs(const RunOptions& options, const std::vector<Input>& inputs);

  // The program has started.
  void keep();
  bool are_kept() const { return are_kept_; }

  // Each is null if it was not asked for.
  OutputFile* summary() { return summary_ ? &*summary_ : nullptr; }
  OutputFile* trace() { return trace_ ? &*trace_ : nullptr; }
  recording::RecordingFile* recording() { return recording_ ? &*recording_ : nullptr; }

 private:
  std::optional<OutputFile> summary_;
  std::optional<OutputFile> trace_;
  std::optional<recording::RecordingFile> recording_;
  bool are_kept_ = false;
};

}  // namespace mvx::files

// Measuring as an ordinary user, though root has started the benchmark.
#pragma once

#include <filesystem>

#include "benchmarks/scratch_dir.h"

namespace mvx::bench {

// A home for that user, with copies of the programs that only root may reach.
class OrdinaryHome {
 public:
  // Copies a file there, and returns the copy's path.
  std::filesystem::path Take(const std::filesystem::path& file) const;
  const std::filesystem::path& path() const { return folder_.path(); }
  // Makes this process `nobody` for good, and moves it there.
  void MoveIn() const;

 private:
  ScratchDir folder_;
};

}  // namespace mvx::bench

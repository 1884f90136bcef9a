// The options of `mvx triage`.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "mvx/options/options.h"

namespace mvx::triage {

// The ways in which the copies that follow differ from the leader.
struct Diversity {
  bool scatters() const { return layout == Layout::kScattered; }
  bool perturbs() const { return scatters() || fills_heap; }

  Layout layout = Layout::kAuto;
  bool fills_heap = false;
};

struct Options {
  std::filesystem::path corpus;
  std::filesystem::path output;
  unsigned jobs = 1;
  double timeout = 5;
  bool minimizes = false;
  // Its words may hold `@@`. With Layout::kAuto, mvx finds out whether the program bears
  // kScattered.
  RunOptions run;
  bool chooses_fill = true;            // Nor has the user said whether to fill the heap.
  std::vector<std::string> run_words;  // The other options of a run, as they were given.
};

// Puts the path in the place of each `@@`. Returns whether there was any.
inline bool name_input(std::string& word, const std::string& path) {
  bool has_any = false;
  for (std::size_t at = 0; (at = word.find("@@", at)) != std::string::npos; at += path.size()) {
    word.replace(at, 2, path);
    has_any = true;
  }
  return has_any;
}

}  // namespace mvx::triage

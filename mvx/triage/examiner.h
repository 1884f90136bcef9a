// Deciding whether an input shows a bug, and which.
//
// An input first runs with all the diversity that the program is not known to mind. A difference
// that its bytes do not explain is then run again with less, to see what it depends on.
#pragma once

#include <set>

#include "mvx/triage/corpus.h"
#include "mvx/triage/origin.h"

namespace mvx::triage {

struct Diagnosis {
  Suspect suspect;
  Origin origin;
  Diversity diversity;  // Under which it shows.
  std::array<std::string, 2> output;
};

class Examiner {
 public:
  Examiner(const Options& options, const Corpus& corpus, Runner& runner);

  // Returns nothing for a clean input. Throws as Runner::run() does.
  std::optional<Diagnosis> examine(const std::filesystem::path& input);
  // Lines for the user, which have come up since the last call.
  std::vector<std::string> take_notes() { return std::exchange(notes_, {}); }

 private:
  struct Trial {
    bool has_diverged() const { return suspect && suspect->is_divergence(); }
    bool is_unexplained() const { return suspect && suspect->bug == Bug::kDifference; }

    Diversity diversity;
    Observation observation;
    std::optional<Suspect> suspect;
    std::optional<Bug> cause{};  // If other trials have explained it.
  };

  Trial attempt(const std::filesystem::path& input, Diversity diversity, bool records = false);
  Trial confirm(const std::filesystem::path& input, Diversity diversity);
  Trial explain(const std::filesystem::path& input, Trial trial);
  bool needs_code_layout(const std::filesystem::path& input);
  bool bears_scattering();
  Diversity plain() const;

  const Options& options_;
  const Corpus& corpus_;
  Runner& runner_;
  Diversity diversity_;
  bool has_run_ = false;
  bool has_checked_quirks_ = false;
  bool has_checked_scattering_ = false;
  std::vector<std::string> notes_;
};

}  // namespace mvx::triage

// `mvx promote`, `drop`, `kill` and `join`. Each returns the exit status, or throws the reason why
// not.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "mvx/options/options.h"

namespace mvx {

struct ControlOptions {
  std::string name;
  unsigned variant = 0;
  bool check = false;
  bool at_exec = false;
  std::string signal = "TERM";
  std::vector<OtherBuild> builds;
  std::filesystem::path rules;
  double timeout = 30;
};

int promote_variant(const ControlOptions& options);
int drop_variant(const ControlOptions& options);
int apply_rules(const ControlOptions& options);
int signal_program(const ControlOptions& options);
int join_run(const ControlOptions& options);

}  // namespace mvx

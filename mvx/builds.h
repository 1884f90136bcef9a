// What each variant runs, from --follower and --replace.
#pragma once

#include <string>
#include <vector>

#include "mvx/options.h"
#include "variants/protocol/arena.h"

namespace mvx {

struct Build {
  std::vector<std::string> command;
  std::vector<std::string> variables;  // NAME=VALUE, on top of mvx's own environment.
  protocol::Build files{};
};

// One for each variant, the copies first. Throws if an option is malformed or names no file.
std::vector<Build> plan_builds(const RunOptions& options);

}  // namespace mvx

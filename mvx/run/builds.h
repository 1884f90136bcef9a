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
  std::string path{};                  // Of the program, if it is not to be looked for by its name.
  protocol::Build files{};
};

// These throw if the option is malformed or names no file. The command lacks what is the leader's.
Build parse_build(const OtherBuild& option);
Build complete_build(Build build, const std::vector<std::string>& leaders);

// Whether one of the other builds is made with a sanitizer, or has a sanitizer's runtime preloaded.
bool has_sanitizer_build(const RunOptions& options);

// One for each variant, the copies first.
std::vector<Build> plan_builds(const RunOptions& options);

}  // namespace mvx

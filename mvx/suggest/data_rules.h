// The narrowest rule that covers all samples of a difference in data, and is likely to hold in
// another run.
#pragma once

#include <span>
#include <string>

#include "mvx/suggest/cause.h"
#include "mvx/suggest/sample.h"

namespace mvx::suggest {

struct Suggestion {
  std::string rule;  // TOML, or empty if no rule will do.
  Cause cause;
};

// `samples` may be empty. Several rules come of samples that have too little in common.
std::vector<Suggestion> suggest_for_data(const Stream& stream, std::span<const Sample> samples);

// The rule that ignores the whole stream, or nothing if that has no name or number.
std::string suggest_policy(const Stream& stream);

// A glob in TOML for a path or a peer, in which what may be a pid, a time or a port is left open.
std::string spell_open_glob(std::string_view name);

}  // namespace mvx::suggest

// The user's file of expected differences. docs/rules.md describes the format.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "variants/protocol/rules.h"

namespace mvx {

struct RulesFile {
  std::vector<protocol::Rule> rules;
  std::vector<std::string> names;  // By Rule::counter.
};

// A mistake throws an Error that reads "FILE:LINE: cause".
RulesFile read_rules(const std::filesystem::path& path);

// The same for text that is not in a file of its own, which errors call `name`.
RulesFile parse_rules(const std::string& text, const std::string& name);

// `mvx rules FILE`. Returns the exit status.
int check_rules(const std::filesystem::path& path);

}  // namespace mvx

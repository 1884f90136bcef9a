// The kinds of table in a rules file.
#pragma once

#include <string_view>
#include <vector>

#include "mvx/toml/toml_file.h"
#include "variants/protocol/rules.h"

namespace mvx {

// In the order of Rule::Kind.
inline constexpr std::string_view kRuleKinds[] = {"skip",   "answer", "substitute",
                                                  "policy", "phase",  "pair"};

// One rule for each pattern of the table, with no counter yet. Throws a Mistake.
std::vector<protocol::Rule> read_rule_table(const Setting& table);

std::string_view name_of(protocol::Rule::Kind kind);

}  // namespace mvx

// The five kinds of table in a rules file.
#pragma once

#include <string_view>
#include <vector>

#include "mvx/rules/toml_file.h"
#include "variants/protocol/rules.h"

namespace mvx {

// Throws a Mistake unless the setting is a list of tables of one of the five kinds.
const std::vector<Setting>& rule_tables_in(const Setting& setting);

// One rule for each pattern of the table, with no counter yet. Throws a Mistake.
std::vector<protocol::Rule> read_rule_table(const Setting& table);

// Null if the table lacks the key.
const Setting* find_setting(const Setting& table, std::string_view key);

std::string_view name_of(protocol::Rule::Kind kind);

}  // namespace mvx

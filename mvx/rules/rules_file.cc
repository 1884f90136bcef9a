#include "mvx/rules/rules_file.h"

#include <fmt/format.h>

#include <algorithm>

#include "mvx/base/text.h"
#include "mvx/rules/rule_tables.h"
#include "mvx/toml/toml_file.h"

namespace mvx {
namespace {

constexpr int kFormat = 1;

std::string read_name(const Setting& table, const std::vector<std::string>& taken) {
  const Setting* given = find_setting(table, "name");
  const unsigned line = given != nullptr ? given->line : table.line;
  std::string name =
      given != nullptr ? given->string() : fmt::format("{} at line {}", table.key, line);
  if (name.empty()) throw Mistake(line, "\"name\" is empty");
  if (std::ranges::count(taken, name) != 0)
    throw Mistake(line, "another rule has the name {}", excerpt(name));
  return name;
}

void add_rule(RulesFile& file, const Setting& table) {
  for (protocol::Rule& rule : read_rule_table(table)) {
    if (file.rules.size() == protocol::kMaxRules) {
      throw Mistake(table.line, "more than {} rules, counting each pattern of a mask",
                    protocol::kMaxRules);
    }
    rule.counter = file.names.size();
    file.rules.push_back(rule);
  }
  file.names.push_back(read_name(table, file.names));
}

}  // namespace

RulesFile read_rules(const std::filesystem::path& path) {
  return parse_rules(read_toml_text(path), path);
}

RulesFile parse_rules(const std::string& text, const std::string& name) {
  RulesFile file;
  parse_tables(text, name, kFormat, kRuleKinds,
               [&](const Setting& table) { add_rule(file, table); });
  return file;
}

int check_rules(const std::filesystem::path& path) {
  const RulesFile file = read_rules(path);
  const std::size_t count = file.names.size();
  for (std::size_t i = 0; i < count; ++i) {
    const auto rule = std::ranges::find(file.rules, i, &protocol::Rule::counter);
    fmt::print("{:<10}  {}\n", name_of(rule->kind), printable(file.names[i]));
  }
  fmt::print("{} rule{}\n", count, count == 1 ? "" : "s");
  return 0;
}

}  // namespace mvx

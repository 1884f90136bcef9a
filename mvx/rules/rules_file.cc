#include "mvx/rules/rules_file.h"

#include <fmt/format.h>

#include <algorithm>

#include "mvx/base/text.h"
#include "mvx/rules/rule_tables.h"
#include "mvx/rules/toml_file.h"

namespace mvx {
namespace {

constexpr int kFormat = 1;

void check_format(const Setting& root) {
  const Setting* format = find_setting(root, "format");
  if (format == nullptr || format->integer() == kFormat) return;
  throw Mistake(format->line, "format {} is {}; this mvx reads format {}", format->number,
                format->number > kFormat ? "too new" : "unknown", kFormat);
}

std::vector<Setting> tables_of(const Setting& root) {
  // First, since a newer format explains whatever else is unknown.
  check_format(root);
  std::vector<Setting> tables;
  for (const Setting& setting : root.items) {
    if (setting.key == "format") continue;
    std::ranges::copy(rule_tables_in(setting), std::back_inserter(tables));
  }
  sort_by_place(tables);
  return tables;
}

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
  try {
    RulesFile file;
    for (const Setting& table : tables_of(read_toml(path))) add_rule(file, table);
    return file;
  } catch (const Mistake& mistake) {
    const std::string line = mistake.line == 0 ? "" : fmt::format(":{}", mistake.line);
    throw Error("{}{}: {}", printable(path.native()), line, mistake.cause);
  }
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

// A rules file is refused with one line, or gives rules that fit the arena.
#include "mvx/base/error.h"
#include "mvx/rules/rules_file.h"
#include "tests/fuzz/support.h"

namespace mvx::fuzzing {

void fuzz(std::string_view input) {
  try {
    const RulesFile file = read_rules(InputFile(input).path());
    require(file.rules.size() <= protocol::kMaxRules);
    for (const protocol::Rule& rule : file.rules) require(rule.counter < file.names.size());
  } catch (const Error& error) {
    require(is_plain_line(error.what()));
  }
}

}  // namespace mvx::fuzzing

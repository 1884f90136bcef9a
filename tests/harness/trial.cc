#include "tests/harness/trial.h"

#include <algorithm>
#include <regex>
#include <stdexcept>

#include "tests/harness/files.h"

namespace mvx::test {

std::vector<Json> UncoveredDifferences(MvxRun& run, size_t variant) {
  const auto is_reported = [](const Json& difference) {
    const std::string path = difference.at("report");
    return !path.empty() && Json::parse(ReadFile(path)).at("count") == difference.at("count");
  };
  std::vector<Json> uncovered;
  run.process().WaitUntil("the reports", [&] {
    const Json status = run.Status().at("variants").at(variant);
    if (status.at("state") != "running") throw std::runtime_error("it has ended: " + status.dump());
    uncovered.clear();
    std::ranges::copy_if(status.at("differences"), std::back_inserter(uncovered),
                         [](const Json& difference) { return !difference.at("covered"); });
    return status.at("lag") == 0 && std::ranges::all_of(uncovered, is_reported);
  });
  return uncovered;
}

std::string SuggestRules(const Scratch& scratch, MvxRun& run) {
  UncoveredDifferences(run);
  return scratch.Output({Mvx(), "rules", "--suggest", scratch.state() / "mvx"});
}

std::string WithConsent(const std::string& rules) {
  return std::regex_replace(rules, std::regex(R"(\n# (\[\[|[a-z]+ = ))"), "\n$1");
}

void ApplyRules(const Scratch& scratch, const std::string& rules) {
  scratch.Output({Mvx(), "rules", "--apply", scratch.Write("rules.toml", rules)});
}

}  // namespace mvx::test

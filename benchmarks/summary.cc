#include "benchmarks/summary.h"

#include <nlohmann/json.hpp>
#include <string>

#include "benchmarks/no_result.h"

namespace mvx::bench {
namespace {

// A call that a signal interrupts need not count the same in every variant.
constexpr double kLeastShareOfCalls = 0.99;

void Check(const nlohmann::json& summary, int expected_variants) {
  if (summary.at("divergences") != 0) throw NoResult("the variants diverged");

  const nlohmann::json& variants = summary.at("variants");
  if (std::ssize(variants) != expected_variants) throw NoResult("wrong number of variants");

  const double leader_calls = variants.at(0).at("calls");
  if (leader_calls == 0) throw NoResult("no call was intercepted");

  for (const nlohmann::json& variant : variants) {
    std::string name = "variant " + variant.at("id").dump();
    const std::string state = variant.at("state");
    if (state != "exited") throw NoResult(name.append(" ended in the state ").append(state));
    const double calls = variant.at("calls");
    if (calls < leader_calls * kLeastShareOfCalls) throw NoResult(name + " did not keep up");
  }
}

}  // namespace

void RequireCleanSummary(std::string_view summary, int variants) {
  try {
    Check(nlohmann::json::parse(summary), variants);
  } catch (const nlohmann::json::exception& error) {
    throw NoResult(std::string("unreadable summary: ") + error.what());
  }
}

}  // namespace mvx::bench

#include "benchmarks/summary.h"

#include <nlohmann/json.hpp>
#include <string>

#include "benchmarks/no_result.h"

namespace mvx::bench {
namespace {

// A call that a signal interrupts need not count the same in every variant.
constexpr double kLeastShareOfCalls = 0.99;

template <typename Reader>
auto ReadUndiverged(std::string_view text, Reader read) {
  try {
    const nlohmann::json summary = nlohmann::json::parse(text);
    if (summary.at("divergences") != 0) throw NoResult("the variants diverged");
    return read(summary.at("variants"));
  } catch (const nlohmann::json::exception& error) {
    throw NoResult(std::string("unreadable summary: ") + error.what());
  }
}

std::string Name(const nlohmann::json& variant) { return "variant " + variant.at("id").dump(); }

void RequireState(const nlohmann::json& variant, std::string_view expected) {
  const std::string state = variant.at("state");
  if (state != expected) throw NoResult(Name(variant) + " ended in the state " + state);
}

void Check(const nlohmann::json& variants, int expected_variants) {
  if (std::ssize(variants) != expected_variants) throw NoResult("wrong number of variants");

  const double leader_calls = variants.at(0).at("calls");
  if (leader_calls == 0) throw NoResult("no call was intercepted");

  // The signal that stops a program without a handler counts as a crash. The exit status tells
  // whether it was that signal.
  const char* const end = variants.at(0).at("state") == "crashed" ? "crashed" : "exited";
  for (const nlohmann::json& variant : variants) {
    RequireState(variant, end);
    const double calls = variant.at("calls");
    if (calls < leader_calls * kLeastShareOfCalls)
      throw NoResult(Name(variant) + " did not keep up");
  }
}

}  // namespace

void RequireCleanSummary(std::string_view summary, int variants) {
  ReadUndiverged(summary, [&](const nlohmann::json& found) { Check(found, variants); });
}

Status ParseStatus(std::string_view summary) {
  return ReadUndiverged(summary, [](const nlohmann::json& variants) {
    Status status;
    for (const nlohmann::json& variant : variants) {
      RequireState(variant, "running");
      status.variants.push_back(variant.at("pids").get<Pids>());
      if (variant.at("lag") != 0) status.lagging = true;
    }
    return status;
  });
}

}  // namespace mvx::bench

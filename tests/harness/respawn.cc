#include "tests/harness/respawn.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <optional>

#include "tests/harness/descendants.h"
#include "tests/harness/files.h"

namespace mvx::test {

Json VariantIn(const Json& status, size_t id) {
  for (const Json& variant : status.at("variants")) {
    if (variant.at("id") == id) return variant;
  }
  return {};
}

void KillVariant(const MvxRun& run, size_t id, bool all) {
  const Json pids = VariantIn(run.Status(), id).at("pids");
  for (const pid_t pid : pids) {
    Target(pid).Signal(SIGKILL);
    if (!all) return;
  }
}

Json AwaitReplacement(MvxRun& run, size_t id, unsigned restarts) {
  Json variant;
  std::optional<uint64_t> goal;
  run.process().WaitUntil(fmt::format("replacement {} of variant {}", restarts, id), [&] {
    variant = VariantIn(run.Status(), id);
    if (variant.is_null() || variant.at("restarts") < restarts || variant.at("in_step") != true)
      return false;
    const uint64_t calls = variant.at("calls");
    goal = goal.value_or(calls + variant.at("lag").get<uint64_t>());
    return calls >= *goal;
  });
  return variant;
}

Holder::Holder(const Scratch& scratch, const Words& options)
    : MvxRun(scratch, options, {Program("holds_state")}) {
  REQUIRE(process().ReadLine() == "ready");
}

std::string Holder::Ask(const std::string& line) {
  process().Send(line + "\n");
  return process().ReadLine();
}

void Holder::Check() {
  ++checks_;
  REQUIRE(Ask("check") == fmt::format("{0} {1} {2} {2} {2}", checks_, 7 * checks_, 4 * checks_));
}

Json Holder::Replace(size_t id) {
  const unsigned restarts = VariantIn(Status(), id).at("restarts");
  KillVariant(*this, id);
  return AwaitReplacement(*this, id, restarts + 1);
}

RunResult Holder::Finish(unsigned divergences, size_t id) {
  Check();
  process().CloseInput();
  RunResult result = Wait();
  INFO(result);
  CHECK_THAT(result.outcome.out, Catch::EndsWith("goodbye\n"));
  CHECK(result.summary.at("divergences") == divergences);
  CHECK(VariantIn(result.summary, id).at("state") == "exited");
  CHECK(VariantIn(result.summary, id).at("lag") == 0);
  CHECK(AwaitDescendants());
  return result;
}

}  // namespace mvx::test

#include "tests/harness/respawn.h"

#include <fmt/core.h>

#include <csignal>
#include <optional>

#include "tests/harness/descendants.h"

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

}  // namespace mvx::test

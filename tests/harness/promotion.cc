#include "tests/harness/promotion.h"

#include <fmt/core.h>

#include <fstream>
#include <string>
#include <string_view>

#include "tests/harness/checks.h"

namespace mvx::test {

std::vector<Mode> OneModePerUser() {
  std::vector<Mode> modes = Modes();
  if (modes.size() > 1) std::erase_if(modes, [](Mode mode) { return !mode.rewrite; });
  // These tests ask for failover themselves.
  for (Mode& mode : modes) mode.failover = false;
  return modes;
}

bool WasPromoted(const Outcome& outcome) {
  if (outcome.status != 0) CheckRefusal(outcome);
  return outcome.status == 0;
}

void AwaitTakeover(MvxRun& run) {
  run.process().WaitUntil("the takeover", [&] { return run.Leader().at("id") == 1; });
}

std::vector<pid_t> LeadersPids(const Json& status) {
  for (const Json& variant : status.at("variants")) {
    if (variant.at("role") == "leader") return variant.at("pids").get<std::vector<pid_t>>();
  }
  return {};
}

char StateOf(pid_t pid) {
  std::string stat;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), stat, '\0');
  return stat.empty() ? 'X' : stat.at(stat.rfind(')') + 2);
}

void AwaitAsleep(Process& owner, const std::vector<pid_t>& pids) {
  for (const pid_t pid : pids) {
    owner.WaitUntil(fmt::format("process {} to block", pid), [&] {
      return std::string_view("SZX").find(StateOf(pid)) != std::string_view::npos;
    });
  }
}

}  // namespace mvx::test

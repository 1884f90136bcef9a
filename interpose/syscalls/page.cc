#include "interpose/syscalls/page.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "interpose/syscalls/table.h"

namespace interpose::syscalls {
namespace {

constexpr std::string_view kIntroduction = R"(# System calls

This page is made from `interpose/syscalls/`, and a test keeps it current. To make it again:
`bazel run //interpose/syscalls:print_page > docs/syscalls.md`.

| Treatment | Meaning |
|---|---|
| leader | Runs once. Followers compare the input and get the result and the output. |
| each | Changes only the caller, so each variant runs it. |
| special | Has a handler in `variants/calls/`. Some have [limits](limits.md). |
| refused | Fails in every variant with the error given, which makes most programs fall back. |

A call with a \* waits under [`--lockstep sensitive`](security.md#lockstep).

A call that is not listed fails with `ENOSYS`. **Leaves** is what a call leaves in the process, for a
[promotion](updates.md#failover) to take over.
)";

constexpr std::string_view kFamilies[] = {"file",        "descriptor", "network", "process",
                                          "memory",      "signal",     "IPC",     "clock",
                                          "credentials", "device",     "system"};

std::string_view explain(Reason reason) {
  switch (reason) {
    case Reason::kObsolete:
      return "obsolete";
    case Reason::kSharedWithKernel:
      return "the kernel or a device would use the program's memory between calls";
    case Reason::kReachesIntoProcess:
      return "it would reach the leader's process only";
    case Reason::kBindsMonitor:
      return "it would bind or break the monitor";
    case Reason::kOpaqueArguments:
      return "its arguments are not described";
    case Reason::kChangesMachine:
      return "it replaces or stops the kernel";
    case Reason::kUnknown:
    case Reason::kNone:
      break;
  }
  return "unknown";
}

std::string_view name_of(Leaves leaves) {
  switch (leaves) {
    case Leaves::kUndeclared:
    case Leaves::kNothing:
      return "";
    case Leaves::kSameInAll:
      return "state that all variants have";
    case Leaves::kDescriptors:
      return "descriptors";
    case Leaves::kLocks:
      return "locks";
    case Leaves::kFolder:
      return "folder or umask";
    case Leaves::kLimits:
      return "limits";
    case Leaves::kPendingSignals:
      return "pending signals";
    case Leaves::kChildren:
      return "children";
    case Leaves::kMappings:
      return "mappings";
    case Leaves::kFilters:
      return "seccomp filters";
    case Leaves::kRepeated:
      return "settings";
    case Leaves::kTimers:
      return "timers";
    case Leaves::kCpuTime:
      return "CPU time";
    case Leaves::kGroups:
      return "group or session";
    case Leaves::kAffinity:
      return "affinity";
    case Leaves::kDeathSignal:
      return "parent-death signal";
    case Leaves::kSemaphoreUndo:
      return "semaphore adjustments";
    case Leaves::kNotifications:
      return "notifications";
    case Leaves::kRoot:
      return "the root folder";
    case Leaves::kNamespaces:
      return "namespaces; one for pids bars it";
    case Leaves::kLandlockDomain:
      return "a Landlock domain, which bars it";
    case Leaves::kTerminal:
      return "job control, which bars it";
  }
  return "";
}

std::string treatment_of(const Syscall& call, const Description& description) {
  if (description.has(kMultiplexed)) return fmt::format("[by operation](#{})", call.name);
  const std::string mark = description.is_sensitive() ? " \\*" : "";
  switch (description.where) {
    case Where::kLeader:
      return "leader" + mark;
    case Where::kEach:
      return "each" + mark;
    case Where::kSpecial:
      return "special" + mark;
    case Where::kRefused:
      break;
  }
  return fmt::format("refused with `{}`: {}", strerrorname_np(description.error),
                     explain(description.reason));
}

// One row for all the operations that are treated alike.
std::string section_for(const Syscall& call) {
  using Group = std::pair<std::string, std::vector<std::string>>;
  std::vector<Group> groups;
  for (const Operation& operation : all_operations()) {
    if (operation.number != call.number) continue;
    const std::string treatment = fmt::format("{} | {}", treatment_of(call, operation.description),
                                              name_of(operation.description.leaves));
    auto group = std::ranges::find(groups, treatment, &Group::first);
    if (group == groups.end()) group = groups.insert(group, {treatment, {}});
    const std::string name =
        operation.selector == kOtherOperations ? "all others" : fmt::format("`{}`", operation.name);
    if (std::ranges::find(group->second, name) == group->second.end())
      group->second.push_back(name);
  }
  std::string text =
      fmt::format("\n## {}\n\n| Operations | Treatment | Leaves |\n|---|---|---|\n", call.name);
  for (const auto& [treatment, names] : groups)
    text += fmt::format("| {} | {} |\n", fmt::join(names, ", "), treatment);
  return text;
}

}  // namespace

std::string make_page() {
  std::string page(kIntroduction);
  std::string sections;
  page += "\n| Number | Call | Family | Treatment | Leaves |\n|---|---|---|---|---|\n";
  for (const Syscall& call : all_syscalls()) {
    page += fmt::format("| {} | `{}` | {} | {} | {} |\n", call.number, call.name,
                        kFamilies[static_cast<int>(call.family)],
                        treatment_of(call, call.description), name_of(call.description.leaves));
    if (call.description.has(kMultiplexed)) sections += section_for(call);
  }
  return page + sections;
}

}  // namespace interpose::syscalls

#include "mvx/failover/attributes.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/syscall.h>

#include <array>

#include "mvx/base/file.h"
#include "mvx/base/outer_filter.h"
#include "mvx/base/proc.h"
#include "mvx/failover/refusal.h"

namespace mvx {
namespace {

[[noreturn]] void refuse(std::string_view what) {
  throw Refusal(fmt::format("the follower cannot be given the leader's {}", what));
}

// A link that mvx may not read counts as equal. That is safe, since the monitor knows whether it
// has followed the leader at each call that changes one.
void compare_contexts(pid_t leaders, pid_t successors) {
  for (const char* link :
       {"root", "ns/mnt", "ns/net", "ns/user", "ns/ipc", "ns/uts", "ns/cgroup", "ns/time"}) {
    const auto theirs = status_of(fmt::format("/proc/{}/{}", leaders, link));
    const auto own = status_of(fmt::format("/proc/{}/{}", successors, link));
    if (theirs && own && !is_same_file(theirs, own)) refuse("root folder and namespaces");
  }
}

void compare_credentials(pid_t leaders, pid_t successors) {
  auto theirs = read_status(leaders);
  auto own = read_status(successors);
  for (const char* label :
       {"Uid", "Gid", "Groups", "CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb", "NoNewPrivs"}) {
    if (theirs[label] != own[label]) refuse(fmt::format("credentials ({})", label));
  }
}

void compare_terminals(pid_t leaders, pid_t successors) {
  constexpr std::size_t kTerminal = 4;
  const std::vector<std::string> theirs = read_stat(leaders);
  const std::vector<std::string> own = read_stat(successors);
  if (theirs.size() > kTerminal && own.size() > kTerminal && theirs[kTerminal] != own[kTerminal])
    refuse("controlling terminal");
}

// `prefix` makes the kernel read the number in the base in which it has printed it.
void copy_file(pid_t leaders, pid_t successors, const char* name, std::string_view prefix) {
  const std::string value = read_proc_file(leaders, name);
  if (value.empty() || value == read_proc_file(successors, name)) return;
  const Descriptor file(
      open(fmt::format("/proc/{}/{}", successors, name).c_str(), O_WRONLY | O_CLOEXEC));
  if (!write_fully(file.get(), fmt::format("{}{}", prefix, value))) refuse(name);
}

}  // namespace

void match_process(pid_t leaders, pid_t successors) {
  compare_contexts(leaders, successors);
  compare_credentials(leaders, successors);
  compare_terminals(leaders, successors);
  for (const auto& [name, what] : {std::pair{"cgroup", "control group"},
                                   {"attr/current", "AppArmor profile or SELinux context"},
                                   {"loginuid", "login id"}}) {
    if (read_proc_file(leaders, name) != read_proc_file(successors, name)) refuse(what);
  }
  copy_file(leaders, successors, "oom_score_adj", "");
  copy_file(leaders, successors, "coredump_filter", "0x");
}

void match_thread(pid_t leaders, pid_t successors) {
  compare_contexts(leaders, successors);
  // The first version of struct sched_attr: the policy, the nice value and the priority.
  using Scheduling = std::array<std::uint32_t, 12>;
  const auto scheduling_of = [](pid_t tid) {
    Scheduling attributes{};
    try_call(SYS_sched_getattr, tid, &attributes, sizeof attributes, 0);
    return attributes;
  };
  if (const Scheduling theirs = scheduling_of(leaders);
      theirs != Scheduling{} && theirs != scheduling_of(successors) &&
      try_call(SYS_sched_setattr, successors, &theirs, 0) != 0)
    refuse("scheduling policy and priority");

  constexpr int kOfProcess = 1;  // IOPRIO_WHO_PROCESS
  if (const long theirs = try_call(SYS_ioprio_get, kOfProcess, leaders);
      theirs >= 0 && theirs != try_call(SYS_ioprio_get, kOfProcess, successors) &&
      try_call(SYS_ioprio_set, kOfProcess, successors, theirs) != 0)
    refuse("I/O priority");
}

}  // namespace mvx

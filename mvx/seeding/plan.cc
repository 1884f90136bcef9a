#include "mvx/seeding/plan.h"

#include <sys/resource.h>
#include <unistd.h>

#include <sstream>

#include "mvx/base/error.h"
#include "mvx/base/proc.h"

namespace mvx {
namespace {

using protocol::PlannedProcess;

// Returns how many there were room for.
template <typename Ids>
std::size_t read_ids(const std::string& text, Ids& ids) {
  std::istringstream words(text);
  std::size_t count = 0;
  while (count < ids.size() && words >> ids[count]) ++count;
  return count;
}

protocol::Credentials credentials_of(pid_t pid) {
  auto theirs = read_status(pid);
  if (!theirs.contains("Uid")) throw Error("a process of the leader's has just ended");
  auto own = read_status(getpid());
  protocol::Credentials credentials{};
  credentials.are_own = std::ranges::all_of(
      std::array{"Uid", "Gid", "Groups", "CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"},
      [&](const char* label) { return theirs[label] == own[label]; });
  read_ids(theirs["Uid"], credentials.users);
  read_ids(theirs["Gid"], credentials.groups);
  credentials.extra_group_count = read_ids(theirs["Groups"], credentials.extra_groups);
  const auto bits = [&](const char* label) {
    return std::strtoull(theirs[label].c_str(), nullptr, 16);
  };
  credentials.inheritable = bits("CapInh");
  credentials.permitted = bits("CapPrm");
  credentials.effective = bits("CapEff");
  credentials.bounding = bits("CapBnd");
  credentials.ambient = bits("CapAmb");
  return credentials;
}

// Unlike prlimit, the file needs no right over the process. Its rows are in the order of the
// resources, and its columns have fixed widths.
std::array<rlimit, RLIM_NLIMITS> limits_of(pid_t pid) {
  constexpr std::size_t kNameWidth = 26;
  std::array<rlimit, RLIM_NLIMITS> limits{};
  std::istringstream rows(read_proc_file(pid, "limits"));
  std::string row;
  std::getline(rows, row);
  for (rlimit& limit : limits) {
    if (!std::getline(rows, row) || row.size() < kNameWidth) break;
    std::istringstream words(row.substr(kNameWidth));
    for (rlim_t* value : {&limit.rlim_cur, &limit.rlim_max}) {
      std::string word;
      words >> word;
      *value = word == "unlimited" ? RLIM_INFINITY : std::strtoull(word.c_str(), nullptr, 10);
    }
  }
  return limits;
}

}  // namespace

std::vector<PlannedProcess> plan_processes(const Supervisor& supervisor) {
  std::vector<PlannedProcess> plan;
  // The oldest come first, and no process is older than its parent.
  for (const pid_t pid : supervisor.processes.pids(supervisor.leader())) {
    const std::uint32_t slot = supervisor.processes.find(pid)->slot;
    std::optional<ProcessId> parent = supervisor.processes.find(parent_of(pid).value_or(0));
    if (parent && std::ranges::count(plan, parent->slot, &PlannedProcess::slot) == 0)
      parent.reset();
    plan.push_back({.slot = slot,
                    .generation = supervisor.arena.ring(slot).generation,
                    .parent = parent ? parent->slot : PlannedProcess::kOrphan,
                    .leads_session = getsid(pid) != getsid(parent ? parent->pid : 0),
                    .leads_group = getpgid(pid) == pid,
                    .limits = limits_of(pid),
                    .credentials = credentials_of(pid)});
  }
  if (plan.empty()) throw Error("the program has ended");
  return plan;
}

// Processes share much after a fork, and a follower's do not.
std::uint64_t resident_size_of_leader(const Supervisor& supervisor) {
  std::uint64_t own = 0;
  std::uint64_t shared = 0;
  for (const pid_t pid : supervisor.processes.pids(supervisor.leader())) {
    auto status = read_status(pid);
    const auto bytes = [&](const char* label) {
      return std::strtoull(status[label].c_str(), nullptr, 10) << 10;
    };
    own += bytes("RssAnon") + bytes("VmSwap");
    shared = std::max<std::uint64_t>(shared, bytes("RssShmem"));
  }
  return own + shared;
}

}  // namespace mvx

#include "mvx/process/process_table.h"

#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <utility>

#include "mvx/base/proc.h"
#include "mvx/base/resources.h"
#include "mvx/base/system.h"

namespace mvx {
namespace {

constexpr timespec kPollPeriod{0, 20'000'000};

// When the process started, or nothing if that cannot be read.
std::string birth_of(pid_t pid) {
  constexpr std::size_t kStartTime = 19;
  const std::vector<std::string> fields = read_stat(pid);
  return fields.size() > kStartTime ? fields[kStartTime] : "";
}

// Sets errno if it is invalid.
Descriptor open_process(pid_t pid, const std::string& birth) {
  Descriptor pidfd = open_pidfd(pid);
  if (!pidfd.valid() || birth.empty()) return pidfd;
  if (const std::string now = birth_of(pid); now.empty() || now == birth) return pidfd;
  errno = ESRCH;
  return {};
}

// pidfd_open gives EINVAL or ENOENT, and not ESRCH, while a process is being reaped.
bool says_gone(int error) { return error == ESRCH || error == EINVAL || error == ENOENT; }

}  // namespace

void ProcessTable::add(ProcessId id, std::optional<KillSwitch> kill_switch) {
  Descriptor pidfd = open_process(id.pid, {});
  // The pidfd of a dead process is readable, so a readable eventfd can stand in for it.
  if (!pidfd.valid() && says_gone(errno)) pidfd = Descriptor(eventfd(1, EFD_CLOEXEC));
  if (may_keep(check(pidfd.get(), "cannot watch another process"))) {
    loop_.watch(pidfd.get(), [this, id] { on_end_(id); });
    processes_.push_back({id, std::move(pidfd), std::move(kill_switch), {}});
    return;
  }
  start_polling();
  if (kill_switch) kill_switch->tie_to(0);
  processes_.push_back({id, {}, {}, birth_of(id.pid)});
}

void ProcessTable::start_polling() {
  if (timer_.valid()) return;
  timer_ = Descriptor(check(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
                            "cannot watch another process"));
  const itimerspec period{kPollPeriod, kPollPeriod};
  timerfd_settime(timer_.get(), 0, &period, nullptr);
  loop_.watch(timer_.get(), [this] { poll_processes(); });
  static bool has_warned = false;
  if (!std::exchange(has_warned, true))
    say("short of descriptors (see ulimit -H -n), so some processes may survive if mvx is killed");
}

void ProcessTable::poll_processes() {
  std::uint64_t periods = 0;
  if (read(timer_.get(), &periods, sizeof periods) < 0) return;
  std::vector<ProcessId> ended;
  bool is_needed = false;
  for (const Process& process : processes_) {
    if (process.pidfd.valid()) continue;
    is_needed = true;
    const Descriptor pidfd = open_process(process.id.pid, process.birth);
    pollfd end{pidfd.get(), POLLIN, 0};
    if (pidfd.valid() ? poll(&end, 1, 0) == 1 : says_gone(errno)) ended.push_back(process.id);
  }
  if (!is_needed) {
    loop_.forget(timer_.get());
    timer_ = {};
  }
  for (const ProcessId id : ended) {
    if (find(id.pid)) on_end_(id);
  }
}

std::list<ProcessTable::Process>::const_iterator ProcessTable::position_of(pid_t pid) const {
  return std::ranges::find_if(processes_,
                              [pid](const Process& process) { return process.id.pid == pid; });
}

void ProcessTable::remove(pid_t pid) {
  const auto process = position_of(pid);
  if (process == processes_.end()) return;
  if (process->pidfd.valid()) loop_.forget(process->pidfd.get());
  processes_.erase(process);
}

void ProcessTable::move_to(ProcessTable& other, pid_t pid) {
  const auto process =
      std::ranges::find(processes_, pid, [](const Process& it) { return it.id.pid; });
  other.add(process->id, std::exchange(process->kill_switch, std::nullopt));
  remove(pid);
}

std::optional<ProcessId> ProcessTable::find(pid_t pid) const {
  const auto process = position_of(pid);
  return process != processes_.end() ? std::optional(process->id) : std::nullopt;
}

bool ProcessTable::has(unsigned variant, std::uint32_t slot) const {
  return std::ranges::any_of(processes_, [=](const Process& process) {
    return process.id.variant == variant && process.id.slot == slot;
  });
}

std::vector<pid_t> ProcessTable::pids(unsigned variant) const {
  std::vector<pid_t> result;
  for (const Process& process : processes_) {
    if (process.id.variant == variant) result.push_back(process.id.pid);
  }
  return result;
}

void ProcessTable::send_signal(pid_t pid, int signal) const {
  const auto process = position_of(pid);
  if (process == processes_.end()) return;
  if (process->pidfd.valid()) {
    signal_pidfd(process->pidfd, signal);
  } else {
    signal_pidfd(open_process(pid, process->birth), signal);
  }
}

}  // namespace mvx

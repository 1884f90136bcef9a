#include "mvx/run/process_table.h"

#include <sys/syscall.h>

#include <algorithm>

#include "mvx/error.h"

namespace mvx {

void ProcessTable::add(ProcessId id, std::optional<Lifeline> lifeline) {
  Descriptor pidfd(syscall(SYS_pidfd_open, id.pid, 0));
  // While it is being reaped, the error is one of the last two.
  if (!pidfd.valid() && (errno == ESRCH || errno == EINVAL || errno == ENOENT)) return on_end_(id);
  loop_.watch(check(pidfd.get(), "cannot watch another process"), [this, id] { on_end_(id); });
  processes_.push_back({id, std::move(pidfd), std::move(lifeline)});
}

std::list<ProcessTable::Process>::const_iterator ProcessTable::position_of(pid_t pid) const {
  return std::ranges::find_if(processes_,
                              [pid](const Process& process) { return process.id.pid == pid; });
}

void ProcessTable::remove(pid_t pid) {
  const auto process = position_of(pid);
  if (process == processes_.end()) return;
  loop_.forget(process->pidfd.get());
  processes_.erase(process);
}

std::optional<ProcessId> ProcessTable::find(pid_t pid) const {
  const auto process = position_of(pid);
  return process != processes_.end() ? std::optional(process->id) : std::nullopt;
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
  if (process != processes_.end())
    syscall(SYS_pidfd_send_signal, process->pidfd.get(), signal, nullptr, 0);
}

}  // namespace mvx

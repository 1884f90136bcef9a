#include "mvx/run/executable_guards.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstddef>
#include <string>
#include <vector>

#include "mvx/resources.h"

namespace mvx {
namespace {

using namespace std::chrono_literals;

// Most of a script's commands are over sooner, and then cost no guard.
constexpr auto kDelay = 20ms;
constexpr auto kPeriod = 1s;

// For the child of a vfork. Closing the pipe in execve stops it. Should anyone continue it, the
// filter kills it at its first call.
void execute_and_stop(int file) {
  std::array<int, 2> ends{};
  if (setsid() < 0 || dup2(file, 0) != 0 || close_range(1, ~0U, 0) != 0 || pipe(ends.data()) != 0)
    return;
  fcntl(ends[1], F_SETFD, FD_CLOEXEC);
  fcntl(ends[0], F_SETOWN, getpid());
  fcntl(ends[0], F_SETSIG, SIGSTOP);
  fcntl(ends[0], F_SETFL, O_ASYNC);
  const rlimit no_core{1, 1};  // This one limit also keeps a core from being piped to a handler.
  setrlimit(RLIMIT_CORE, &no_core);

  std::array<sock_filter, 7> code = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execve, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog filter{code.size(), code.data()};
  const std::array<const char*, 2> words = {"mvx-guard", nullptr};
  // Through this path, `ps` and `pgrep` do not show it under the program's name.
  if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
    execve("/proc/self/fd/0", const_cast<char**>(words.data()), const_cast<char**>(&words.back()));
}

// Under a tight limit, the process that a guard takes is one that the program needs.
bool has_processes_to_spare() {
  constexpr rlim_t kPlenty = 256;
  rlimit limit{};
  getrlimit(RLIMIT_NPROC, &limit);
  return limit.rlim_cur >= kPlenty;
}

pid_t start_stopped(int file, const Lifeline& lifeline) {
  // NOLINTNEXTLINE(bugprone-unsafe-functions): posix_spawn could not install the filter.
  const pid_t child = vfork();
  if (child == 0) {
    lifeline.tie_to(getpid());
    execute_and_stop(file);
    _exit(0);
  }
  // The coordinator would take the stop for the program's.
  int status = 0;
  return child > 0 && waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status) ? child
                                                                                        : -1;
}

}  // namespace

ExecutableGuards::~ExecutableGuards() {
  for (std::size_t i = 0; i < guards_.size(); ++i) end(i);
}

void ExecutableGuards::note_change() { due_ = std::min(due_, Clock::now() + kDelay); }

void ExecutableGuards::start(pid_t runner, const protocol::RingSlot& process) {
  const protocol::FileIdentity wanted = process.executable;
  const std::size_t index =
      std::ranges::find(guards_, false, &std::optional<Guard>::has_value) - guards_.begin();
  if (index == guards_.size() || !has_processes_to_spare()) return;
  // This comes first, so that a monitor which has seen the runner end knows that it has to ask.
  arena_.run().guarded_inodes[index] = wanted.inode;
  const std::string path =
      fmt::format("/proc/{}/fd/{}", runner, process.executable_descriptor.load());
  const Descriptor file(open(path.c_str(), O_PATH | O_CLOEXEC));
  struct stat status{};
  if (fstat(file.get(), &status) != 0 || !may_keep(file.get()) ||
      protocol::FileIdentity{status.st_dev, status.st_ino} != wanted)
    return end(index);

  Guard& guard = guards_[index].emplace(Guard{wanted, Lifeline(), {}});
  const pid_t pid = start_stopped(file.get(), guard.lifeline);
  if (pid > 0) guard.pidfd = Descriptor(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  if (!guard.pidfd.valid()) end(index);
}

void ExecutableGuards::end(std::size_t index) {
  if (std::optional<Guard>& guard = guards_[index]; guard && guard->pidfd.valid()) {
    syscall(SYS_pidfd_send_signal, guard->pidfd.get(), SIGKILL, nullptr, 0);
    siginfo_t info{};
    waitid(P_PIDFD, guard->pidfd.get(), &info, WEXITED);
  }
  guards_[index].reset();
  arena_.run().guarded_inodes[index] = 0;
}

void ExecutableGuards::release(std::uint64_t inode) {
  for (std::size_t i = 0; i < guards_.size(); ++i) {
    if (guards_[i] && guards_[i]->file.inode == inode) end(i);
  }
  note_change();
}

ExecutableGuards::Clock::duration ExecutableGuards::tend() {
  if (const Clock::time_point now = Clock::now(); now < due_) return due_ - now;
  const std::vector<pid_t> runners = processes_.pids(arena_.run().leader);
  const auto process_of = [this](pid_t pid) -> const protocol::RingSlot& {
    return arena_.ring(processes_.find(pid)->slot);
  };
  for (std::size_t i = 0; i < guards_.size(); ++i) {
    const auto runs_it = [&](pid_t pid) { return process_of(pid).executable == guards_[i]->file; };
    if (guards_[i] && std::ranges::none_of(runners, runs_it)) end(i);
  }
  for (const pid_t pid : runners) {
    const auto guards_it = [&](const std::optional<Guard>& guard) {
      return guard && guard->file == process_of(pid).executable;
    };
    if (std::ranges::none_of(guards_, guards_it)) start(pid, process_of(pid));
  }
  due_ = Clock::now() + kPeriod;
  return kPeriod;
}

}  // namespace mvx

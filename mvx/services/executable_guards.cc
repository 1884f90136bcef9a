// Keeping processes outside the run from writing to a running executable.
//
// The kernel does that only for a file that it has executed itself, and it executes the monitor. So
// each executable that the leader runs for more than a moment gets a **guard**: a process that has
// executed the file, and is stopped before its first instruction. The monitor answers for the
// program's own opens (variants/calls/files.cc).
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

#include "mvx/base/resources.h"
#include "mvx/services/services.h"

namespace mvx {
namespace {

using namespace std::chrono_literals;

// Most of a script's commands are over sooner, and then cost no guard.
constexpr auto kDelay = 20ms;
constexpr auto kPeriod = 1s;

// Runs in the child of a vfork. execve closes one end of the pipe, and the other end then sends
// SIGSTOP, before the file's first instruction. If anyone continues the process, the seccomp filter
// kills it at its first call.
void execute_and_stop(int file) {
  std::array<int, 2> ends{};
  if (setsid() < 0 || dup2(file, 0) != 0 || close_range(1, ~0U, 0) != 0 || pipe(ends.data()) != 0)
    return;
  fcntl(ends[1], F_SETFD, FD_CLOEXEC);
  fcntl(ends[0], F_SETOWN, getpid());
  fcntl(ends[0], F_SETSIG, SIGSTOP);
  fcntl(ends[0], F_SETFL, O_ASYNC);
  const rlimit no_core{1, 1};  // Unlike 0, this also keeps a core from being piped.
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

pid_t start_stopped(int file, const KillSwitch& kill_switch) {
  // NOLINTNEXTLINE(bugprone-unsafe-functions): posix_spawn could not install the filter.
  const pid_t child = vfork();
  if (child == 0) {
    kill_switch.tie_to(getpid());
    execute_and_stop(file);
    _exit(0);
  }
  // The stop is collected here, or the SignalRelay would take it for one of the program's.
  int status = 0;
  return child > 0 && waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status) ? child
                                                                                        : -1;
}

class ExecutableGuards : public Feature {
 public:
  explicit ExecutableGuards(Supervisor& supervisor) : Feature(supervisor) {
    // Each new monitor asks for the arena, so this is how mvx learns of an execve.
    on(protocol::Topic::kFetchArena, From::kAnyone, [this](Received& received) {
      if (received.variant() == supervisor_.leader()) note_change();
    });
    // The program is about to write to a file that it no longer runs.
    on(protocol::Topic::kUnguard, From::kLeader, [this](Received& received) {
      for (std::size_t i = 0; i < guards_.size(); ++i) {
        if (guards_[i] && guards_[i]->file.inode == received.message.offset) end(i);
      }
      note_change();
      arena_.answer(received.message);
    });
  }

  ~ExecutableGuards() override {
    for (std::size_t i = 0; i < guards_.size(); ++i) end(i);
  }

 private:
  struct Guard {
    protocol::FileIdentity file;
    KillSwitch kill_switch;
    Descriptor pidfd;
  };

  // One of the leader's processes may have started or ended a program.
  void note_change() { due_ = std::min(due_, Clock::now() + kDelay); }
  void on_start() override { note_change(); }
  void after_promotion() override { note_change(); }

  bool on_process_end(ProcessId /*process*/, std::optional<int> /*status*/) override {
    note_change();
    return false;
  }

  void after_events() override {
    if (Clock::now() >= due_) update();
    supervisor_.wake_within(std::max(due_ - Clock::now(), Duration::zero()));
  }

  void start(pid_t runner, const protocol::RingSlot& process) {
    const protocol::FileIdentity wanted = process.executable;
    const std::size_t index =
        std::ranges::find(guards_, false, &std::optional<Guard>::has_value) - guards_.begin();
    if (index == guards_.size() || !has_processes_to_spare()) return;
    // This comes first, so that a monitor which has seen the runner end knows that it has to ask.
    arena_.run().guarded_inodes[index] = wanted.inode;
    const std::string path =
        fmt::format("/proc/{}/fd/{}", runner, process.executable_descriptor.load());
    const Descriptor file(open(path.c_str(), O_PATH | O_CLOEXEC));
    const struct stat status = status_of(file.get());
    if (!file.valid() || !may_keep(file.get()) ||
        protocol::FileIdentity{status.st_dev, status.st_ino} != wanted)
      return end(index);

    Guard& guard = guards_[index].emplace(Guard{wanted, KillSwitch(), {}});
    const pid_t pid = start_stopped(file.get(), guard.kill_switch);
    if (pid > 0) guard.pidfd = open_pidfd(pid);
    if (!guard.pidfd.valid()) end(index);
  }

  void end(std::size_t index) {
    if (std::optional<Guard>& guard = guards_[index]; guard && guard->pidfd.valid()) {
      signal_pidfd(guard->pidfd, SIGKILL);
      siginfo_t info{};
      waitid(P_PIDFD, guard->pidfd.get(), &info, WEXITED);
    }
    guards_[index].reset();
    arena_.run().guarded_inodes[index] = 0;
  }

  void update() {
    const std::vector<pid_t> runners = processes_.pids(arena_.run().leader);
    const auto process_of = [this](pid_t pid) -> const protocol::RingSlot& {
      return arena_.ring(processes_.find(pid)->slot);
    };
    for (std::size_t i = 0; i < guards_.size(); ++i) {
      const auto runs_it = [&](pid_t pid) {
        return process_of(pid).executable == guards_[i]->file;
      };
      if (guards_[i] && std::ranges::none_of(runners, runs_it)) end(i);
    }
    for (const pid_t pid : runners) {
      const auto guards_it = [&](const std::optional<Guard>& guard) {
        return guard && guard->file == process_of(pid).executable;
      };
      if (std::ranges::none_of(guards_, guards_it)) start(pid, process_of(pid));
    }
    due_ = Clock::now() + kPeriod;
  }

  std::array<std::optional<Guard>, protocol::kMaxGuards> guards_;
  Clock::time_point due_ = Clock::time_point::max();
};

}  // namespace

void add_executable_guards(Supervisor& supervisor) { supervisor.add<ExecutableGuards>(); }

}  // namespace mvx

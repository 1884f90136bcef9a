#include "benchmarks/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <system_error>

#include "benchmarks/await.h"
#include "benchmarks/no_result.h"

namespace mvx::bench {
namespace {

void Redirect(int target, const std::filesystem::path& path, int flags) {
  const int file = open(path.c_str(), flags | O_CLOEXEC, 0600);
  if (file < 0 || dup2(file, target) < 0) {
    std::perror(path.c_str());
    _exit(126);
  }
}

[[noreturn]] void Execute(Command& command, const std::filesystem::path& output) {
  setpgid(0, 0);
  // No destructor runs if the benchmark is killed.
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  Redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
  Redirect(STDOUT_FILENO, output / "stdout", O_WRONLY | O_CREAT);
  Redirect(STDERR_FILENO, output / "stderr", O_WRONLY | O_CREAT);

  std::vector<char*> argv;
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
  std::perror(argv[0]);
  _exit(127);
}

// si_pid is zero while the child runs.
siginfo_t PeekStatus(pid_t pid) {
  siginfo_t status{};
  waitid(P_PID, pid, &status, WEXITED | WNOHANG | WNOWAIT);
  return status;
}

}  // namespace

Process::Process(Command command)
    : name_(std::filesystem::path(command.at(0)).filename()), pid_(fork()) {
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (pid_ == 0) Execute(command, output_.path());
  // Both sides do this, so that the group exists whichever runs first.
  setpgid(pid_, pid_);
}

Process::~Process() {
  SignalGroup(SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool Process::HasEnded() const { return PeekStatus(pid_).si_pid != 0; }

void Process::Signal(int signal) const { kill(pid_, signal); }

void Process::SignalGroup(int signal) const { kill(-pid_, signal); }

std::string Process::Output() const { return output_.Read("stdout"); }

std::string Process::Errors() const { return output_.Read("stderr"); }

void Process::AwaitReady(const std::function<bool()>& ready) const {
  if (!Await(kGrace, [&] { return HasEnded() || ready(); })) {
    throw NoResult(name_ + " was not ready in time");
  }
  if (HasEnded()) {
    // If it failed, this throws with its own account of why.
    Finish(kGrace);
    throw NoResult(name_ + " ended at once");
  }
}

std::string Process::Finish(std::chrono::milliseconds limit, int expected_signal) const {
  if (!Await(limit, [this] { return HasEnded(); })) throw NoResult(name_ + " did not end in time");

  const siginfo_t status = PeekStatus(pid_);
  const bool exited = status.si_code == CLD_EXITED;
  if (exited && status.si_status == 0) return Output();
  // A wrapper such as mvx reports its program's signal as a shell does.
  if (expected_signal != 0 && status.si_status == expected_signal + (exited ? 128 : 0))
    return Output();

  std::string reason = name_ + (exited ? " ended with status " : " died of signal ");
  reason += std::to_string(status.si_status);
  const std::string errors = Errors();
  if (!errors.empty()) reason += ": " + errors.substr(0, errors.find('\n'));
  throw NoResult(reason);
}

}  // namespace mvx::bench

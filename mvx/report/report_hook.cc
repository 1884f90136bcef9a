#include "mvx/report/report_hook.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/timerfd.h>

#include <csignal>

#include "mvx/base/system.h"

namespace mvx {
namespace {

// In a process group of its own, so that a whole pipeline can be killed.
pid_t spawn(const std::string& command, const std::string& path) {
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

  // Stdin, stdout and whatever else mvx has inherited are the program's.
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

  const std::string script = command + " \"$@\"";
  const char* words[] = {"sh", "-c", script.c_str(), "sh", path.c_str(), nullptr};
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, "/bin/sh", &actions, &attributes, const_cast<char**>(words), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) throw_errno("cannot run /bin/sh", error);
  return pid;
}

}  // namespace

void ReportHook::run(const std::string& path) {
  try {
    if (!command_.empty()) start(path);
  } catch (const Error& error) {
    say("{}{}", "--on-report: ", error.what());
  }
}

void ReportHook::start(const std::string& path) {
  Descriptor timer(check(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "cannot make a timer"));
  const itimerspec limit{{}, {seconds_allowed_, 0}};
  timerfd_settime(timer.get(), 0, &limit, nullptr);
  const pid_t pid = spawn(command_, path);
  // SignalRelay reaps it on this same thread, so the pid cannot have been given out again yet.
  Descriptor pidfd = open_pidfd(pid);
  check(pidfd.get(), "cannot watch the command");
  const unsigned id = next_id_++;
  loop_.watch(pidfd.get(), [this, id] { finish(id); });
  loop_.watch(timer.get(), [this, id] { cut_short(id); });
  runs_.emplace(id, Run{pid, std::move(pidfd), std::move(timer)});
}

void ReportHook::cut_short(unsigned id) {
  const Run& run = runs_.at(id);
  // Once it has been reaped, the number may be another's.
  if (signal_pidfd(run.pidfd, SIGKILL)) {
    kill(-run.pid, SIGKILL);
    say("--on-report: the command was killed after {} s", seconds_allowed_);
  }
  finish(id);
}

void ReportHook::finish(unsigned id) {
  const Run& run = runs_.at(id);
  loop_.forget(run.pidfd.get());
  loop_.forget(run.timer.get());
  runs_.erase(id);
}

}  // namespace mvx

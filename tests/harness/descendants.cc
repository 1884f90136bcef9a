#include "tests/harness/descendants.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cctype>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>

#include "tests/harness/process.h"

namespace mvx::test {
namespace {

namespace fs = std::filesystem;

bool IsOurs(pid_t pid) {
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  for (std::string line; std::getline(status, line);) {
    if (!line.starts_with("PPid:")) continue;
    const pid_t parent = std::stoi(line.substr(line.find(':') + 1));
    return parent == getpid() || IsOurs(parent);
  }
  return false;
}

}  // namespace

std::vector<Child> ChildrenOf(pid_t parent) {
  std::vector<Child> children;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    if (std::isdigit(name[0]) == 0) continue;
    std::ifstream file(entry.path() / "stat");
    std::string stat;
    if (!std::getline(file, stat, '\0')) continue;

    // The name, in parentheses, may itself hold spaces and parentheses.
    std::istringstream fields(stat.substr(stat.rfind(')') + 1));
    Child child{.pid = std::stoi(name)};
    pid_t its_parent = 0;
    if (fields >> child.state >> its_parent && its_parent == parent) children.push_back(child);
  }
  return children;
}

void SignalDescendant(pid_t pid, int signal) {
  if (!Target(pid).Signal(signal)) {
    throw std::runtime_error("this test has no process " + std::to_string(pid));
  }
}

Target::Target(pid_t pid)
    : pidfd_(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))), is_ours_(IsOurs(pid)) {}

Target::~Target() { close(pidfd_); }

bool Target::Signal(int signal) const {
  return is_ours_ && syscall(SYS_pidfd_send_signal, pidfd_, signal, nullptr, 0) == 0;
}

std::string DescribeDescendants(pid_t parent) {
  std::string text;
  for (const Child& child : ChildrenOf(parent)) {
    std::error_code gone;
    for (const auto& task : fs::directory_iterator(fmt::format("/proc/{}/task", child.pid), gone)) {
      text += fmt::format("{} > {} {} {}", parent, child.pid, child.state,
                          task.path().filename().string());
      for (const char* name : {"comm", "syscall"}) {
        std::string line;
        std::getline(std::ifstream(task.path() / name), line);
        text += " " + line;
      }
      text += "\n";
    }
    text += DescribeDescendants(child.pid);
  }
  return text;
}

void AdoptOrphans() {
  if (prctl(PR_SET_CHILD_SUBREAPER, 1L) != 0) {
    throw std::system_error(errno, std::generic_category(), "PR_SET_CHILD_SUBREAPER");
  }
}

void KillDescendants() {
  // Each generation that dies hands its children to us.
  while (waitpid(-1, nullptr, WNOHANG | __WALL) >= 0) {
    for (const Child& child : ChildrenOf(getpid())) {
      kill(child.pid, SIGKILL);
      waitpid(child.pid, nullptr, __WALL);
    }
  }
}

bool AwaitDescendants() {
  const auto deadline = std::chrono::steady_clock::now() + kTimeLimit;
  while (std::chrono::steady_clock::now() < deadline) {
    const pid_t reaped = waitpid(-1, nullptr, WNOHANG | __WALL);
    if (reaped < 0) return errno == ECHILD;
    if (reaped == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return false;
}

}  // namespace mvx::test

#include "tests/harness/descendants.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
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

bool IsBelow(pid_t ancestor, pid_t pid) {
  return std::ranges::any_of(ChildrenOf(ancestor), [pid](const Child& child) {
    return child.pid == pid || IsBelow(child.pid, pid);
  });
}

}  // namespace

std::vector<Child> ChildrenOf(pid_t parent) {
  std::vector<Child> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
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
  if (!IsBelow(getpid(), pid) || kill(pid, signal) != 0) {
    throw std::runtime_error("this test has no process " + std::to_string(pid));
  }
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

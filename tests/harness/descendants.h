// Keeps track of everything that a test has started, daemons included. The test process adopts all
// orphans, so nothing can leave its tree, and it signals nothing outside that tree.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace mvx::test {

struct Child {
  pid_t pid = 0;
  // As in ps: Z for a zombie.
  char state = '?';
};

std::vector<Child> ChildrenOf(pid_t parent);

// Signals a process whose pid came from the code under test, after making sure that it is ours.
void SignalDescendant(pid_t pid, int signal);

// The same for a process that may end at any moment.
class Target {
 public:
  explicit Target(pid_t pid);
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  ~Target();

  // Returns whether it was still there.
  bool Signal(int signal) const;

 private:
  int pidfd_;
  bool is_ours_;
};

// Where each thread below `parent` is, which is the first thing to know about a hang.
std::string DescribeDescendants(pid_t parent);

void AdoptOrphans();

// These two reap every child, so no Process may be running.
void KillDescendants();
// Returns whether all of them ended by themselves within the time limit.
bool AwaitDescendants();

}  // namespace mvx::test

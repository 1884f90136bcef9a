// Keeps track of everything that a test has started, daemons included. The test process adopts all
// orphans, so nothing can leave its tree, and it signals nothing outside that tree.
#pragma once

#include <sys/types.h>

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

void AdoptOrphans();

// These two reap every child, so no Process may be running.
void KillDescendants();
// Returns whether all of them ended by themselves within the time limit.
bool AwaitDescendants();

}  // namespace mvx::test

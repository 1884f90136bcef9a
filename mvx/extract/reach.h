// Which instructions can run.
//
// An indirect call may go to any function whose address is in data, or is taken by code that can
// run. So the two sets grow together.
#pragma once

#include "mvx/extract/jumps.h"

namespace mvx::extract {

struct Reach {
  std::vector<bool> can_run;     // By node.
  std::vector<bool> can_return;  // From the activation that it is in.
  // For each function whose address is taken, the images that take it.
  std::map<NodeId, std::set<std::size_t>> takers;
  // Calls of dlsym whose name is not a constant. Any string of their image is taken for one.
  std::vector<NodeId> open_lookups;
  std::vector<NodeId> openings;  // Calls of dlopen.
};

// It makes kAnyFunction a choice among those functions.
Reach find_reach(Graph& graph, const Jumps& jumps);

}  // namespace mvx::extract

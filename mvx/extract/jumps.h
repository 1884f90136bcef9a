// The edges that no instruction spells out: those of jump tables, of longjmp and of exceptions.
#pragma once

#include <set>

#include "mvx/extract/graph.h"

namespace mvx::extract {

struct Jumps {
  // The addresses that only their own function jumps to. They are no functions, though taken.
  std::set<Address> labels;
  // Jumps that seem to use a table which was not found, and may go to most of their function.
  std::vector<NodeId> unresolved;
  std::vector<NodeId> stack_switches;
};

Jumps add_hidden_edges(Graph& graph);

}  // namespace mvx::extract

// Which calls each `syscall` instruction can make.
//
// Its number is followed backwards to constants: through registers, stack slots and fields, and out
// of a wrapper into its callers.
#pragma once

#include "mvx/extract/predecessors.h"
#include "mvx/extract/reach.h"
#include "variants/protocol/tools.h"

namespace mvx::extract {

struct Numbers {
  protocol::CallSet calls;
  bool is_unknown = false;  // So `calls` has them all.
  // It is the argument of a function that is called through a pointer. Then `calls` has the
  // constants that indirect calls pass there, in the files that take its address.
  bool is_guessed = false;
};

// For each such instruction that can run. `predecessors` has only the nodes that can.
std::map<NodeId, Numbers> find_call_numbers(const Graph& graph, const Reach& reach,
                                            const Predecessors& predecessors);

}  // namespace mvx::extract

// Which system call may follow which.
//
// For each node it finds the calls that can come first and last before its activation returns. Of
// two calls in a row, the first is made at some node or is the last of what that calls, and the
// second comes first from the node after it. An escape counts as a call, and is left out at the
// end.
#pragma once

#include <array>

#include "mvx/extract/call_numbers.h"

namespace mvx::extract {

using Transitions = std::array<protocol::CallSet, protocol::kCallCount>;  // By state.

Transitions find_call_order(const Graph& graph, const Reach& reach,
                            const Predecessors& predecessors,
                            const std::map<NodeId, Numbers>& numbers);

}  // namespace mvx::extract

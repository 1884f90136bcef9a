// A call that a leader had begun when it was killed. It may or may not have been made, and the
// successor is going to make it.
#pragma once

#include <optional>

#include "mvx/failover/process_state.h"
#include "variants/protocol/record.h"

namespace mvx {

// Nothing if making it twice does no harm, or else the connection to shut down so that it cannot.
// Throws a Refusal if there is no such way out.
std::optional<int> connection_in_doubt(const protocol::Entry& call,
                                       const ProcessState& process_state);

}  // namespace mvx

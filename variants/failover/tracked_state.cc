#include "variants/failover/tracked_state.h"

namespace variants {

namespace {

MVX_PER_THREAD PerThread<TrackedState> states;

}  // namespace

TrackedState& tracked_state(const ThreadVariables& first_thread) { return states.of(first_thread); }

}  // namespace variants

// The functions that plugins detour. Copies of the leader's build detour them too, and take over
// what the plugins have decided, so that the variants stay in step.
#pragma once

#include "variants/call.h"
#include "variants/plugins/host.h"

namespace variants {

struct FoundFunction {
  protocol::Detour detour;
  std::uint64_t index;  // Among the names that the plugins have given.
};
using FoundFunctions = std::array<FoundFunction, plugins::kMaxFunctions>;

// For the leader, before it takes the lock: finds the wanted functions in a file.
std::span<const FoundFunction> find_plugin_functions(Replica& replica, int descriptor,
                                                     FoundFunctions& storage);
// For all, with the lock, once `part` of that file has been mapped as code.
void detour_plugin_functions(Replica& replica, std::span<const FoundFunction> found,
                             Address address, interpose::Range part);

// These return false if the event is about one of mvx's own detours.
bool enter_plugin_function(Replica& replica);
bool return_from_plugin_function(Replica& replica);

}  // namespace variants

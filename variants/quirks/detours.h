// Functions whose result depends on an address, such as a random generator that mixes one in. Every
// variant runs such a function, so their heaps and calls stay alike, and at one point in it the
// followers take over what the leader has. The coordinator finds them by its table of quirks.
#pragma once

#include "variants/memory/stages.h"
#include "variants/state/replica.h"

namespace variants {

void install_detours(const stage::PatchingCode& code);

// Whether a function is running whose return the monitor waits for.
bool is_in_detour(const Replica& replica);
// The child of a fork goes on in the same function.
void inherit_detour(const Replica& parent, const ThreadVariables& child);

void enter_detour(Replica& replica);
void return_from_detour(Replica& replica);

}  // namespace variants

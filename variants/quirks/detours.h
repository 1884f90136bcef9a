// Functions whose result depends on an address, such as a random generator that mixes one in. Every
// variant runs such a function, so their heaps and calls stay alike, and at one point in it the
// followers take over what the leader has. The coordinator finds them by its table of quirks.
#pragma once

#include "variants/memory/stages.h"
#include "variants/state/replica.h"

namespace variants {

namespace stage {
// The thread is at a detour that only a later feature knows what to do with. The subject is the
// Replica, as for the next.
struct EnteringDetour {
  const protocol::Detour& detour;
  bool is_done = false;
};
// A function has returned to the monitor. A hook that has waited for that says so.
struct LeavingDetour {
  bool is_done = false;
};
}  // namespace stage

// By its index, in a thread that is at the start of a function.
std::uint64_t& function_argument(interpose::Registers& registers, std::size_t index);

void install_detours(const stage::PatchingCode& code);

// Whether a function is running whose return the monitor waits for.
bool is_in_detour(const Replica& replica);
// The child of a fork goes on in the same function.
void inherit_detour(const Replica& parent, const ThreadVariables& child);

void enter_detour(Replica& replica);
void return_from_detour(Replica& replica);

// For a snapshot.
void carry_detours(Carrier& carrier);
void carry_open_detour(Carrier& carrier, const Replica& replica);

}  // namespace variants

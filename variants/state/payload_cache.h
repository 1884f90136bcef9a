// Large pieces of data that a thread reads or writes again and again, such as a file that it
// serves.
//
// The leader and each follower keep the same copies, so the ring need only name one. The leader
// compares every byte with its copy before it does, so nothing is taken on trust.
#pragma once

#include <optional>

#include "variants/state/replica.h"

namespace variants {

// Below this, a piece costs the ring less than looking it up would.
inline constexpr std::size_t kLeastCachedSize = 2048;

// For the leader. Writes a piece of the program's memory as a Cached frame, and returns true, if it
// has come often enough.
bool record_through_cache(Replica& replica, Address address, std::size_t size, bool is_output,
                          bool is_last);
// For a thread that has come to lead, and cannot know what the followers have.
void restart_cache(const Replica& replica);
// For a thread that ends. Returns whether it had any copies.
bool free_cache(const Replica& replica);
// For a leader that gives up privileges. Its followers free theirs too.
void erase_cache(Replica& replica);

// For a follower whose next frame is Cached. Puts the Input or Output that it stands for in its
// place.
void expand_cached(Replica& replica, const Frame& frame);

}  // namespace variants

// Sending a file's contents through the ring, into a memfd of the follower's.
#pragma once

#include "variants/engine/call.h"

namespace variants {

// For the leader. Zeroes are left out.
void send_file(Replica& replica, int descriptor, Range part);
void send_memory(Replica& replica, Address start, std::size_t size);

// For a follower.
void receive_contents(Call& call, int descriptor);
// The same into a new memfd of this size, which it returns.
int receive_file(Call& call, std::uint64_t size);

}  // namespace variants

// Some allocators decide when to give memory back by generators that they seed with the addresses
// of their arenas and of their thread-local storage. Once a process has mapped one, those get the
// same addresses in all variants.
#pragma once

#include "variants/engine/call.h"

namespace variants {

void note_allocator(const Replica& replica, const protocol::KnownFile& file);

// For an anonymous mapping.
bool needs_common_address(const Call& call);

// Whether the process has mapped one. It finds its own state by the address of a block, too.
bool& has_address_keyed_allocator();

}  // namespace variants

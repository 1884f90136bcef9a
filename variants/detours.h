// Functions whose result depends on an address, such as OpenSSL's random generator. Every variant
// runs such a function, so their heaps and calls stay alike, and at one point in it the followers
// take over what the leader has. mvx/elf/detour_finder.cc lists them.
#pragma once

#include <cstdint>

#include "variants/call.h"

namespace variants {

// After `part` of a known file has been mapped as code at `address`. Needs the lock.
void install_detours(std::uint32_t known_file, Address address, interpose::Range part);

// Whether a function is running whose return the monitor waits for.
bool is_in_detour(const Replica& replica);

// Returns false if only a loose follower has come here.
bool announce_detour(Call& call);

void enter_detour(Replica& replica);
void return_from_detour(Replica& replica);

bool has_stale_input_detour();

}  // namespace variants

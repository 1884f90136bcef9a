// The code layout: only a program's images lie in its variant's window. Its heap, stacks and other
// mappings are in one that all variants share, so a runtime may hash, sort and print the addresses
// of its objects.
//
// Each variant switches to it as it maps a file that needs it, so no record has to say so. If that
// is a library which the executable does not name, the first stack and the brk heap stay apart.
#pragma once

#include "interpose/address_space.h"
#include "variants/engine/call.h"

namespace variants {

// Before and after the program is loaded.
void start_layout();

// Those of a scattered follower, and otherwise none.
interpose::Shifts own_shifts();
void announce_layout(const Replica& replica);

void note_runtime(const Replica& replica, const protocol::KnownFile& file);

// Some runtimes use the addresses of their own functions and static objects too. Such a file gets
// the same address in all variants. Only a leader needs to know, as it makes room for code.
void note_executable(Replica& replica, int file);
bool needs_common_image(const Call& call, std::uint32_t known_file);

void carry_layout(Carrier& carrier);

}  // namespace variants

// Pointers that go through the kernel come back to each variant as its own.
//
// The kernel has the leader's. Windows agree in their low bits, so a follower can nearly always
// work out its own, and keeps a table only of the cases where that would be wrong: an integer that
// happens to look like one of the leader's addresses, a pointer with a tag, or an int with junk
// above it. Nearly all of this runs in followers only.
#pragma once

#include <optional>

#include "variants/state/variant.h"

namespace variants {

// A cookie is epoll's data, or the value of a timer or a queued signal.
void remember_cookie(std::uint64_t leaders, std::uint64_t own);
std::uint64_t own_cookie(std::uint64_t leaders);
// A follower of another build remembers all, and has none for what it has not given the kernel
// itself.
std::optional<std::uint64_t> remembered_cookie(std::uint64_t leaders);
void forget_cookies();
// Replaces the leader's cookie in the program's memory.
void make_cookie_own(Address place);
// The same in an array of epoll_event.
void make_events_own(Address events, std::size_t count);
bool carries_cookie(int signal_code);

}  // namespace variants

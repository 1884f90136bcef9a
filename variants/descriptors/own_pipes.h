// Pointers that a process sends itself through a pipe or a socket pair, as event loops do.
//
// Such a pointer is no leak while only that process can read it. So a follower lets it pass, and
// puts its own in its place when it is read. It counts those that are still unread, and reports
// them if the pipe is exposed: handed to another program, or emptied by the kernel. One process may
// expose a pipe that another writes, and neither knows which comes first. So the count and that
// mark are in the variant's shared memory, and whichever comes second reports.
#pragma once

#include <span>

#include "variants/engine/call.h"

namespace variants {

// For all variants.
std::uint64_t new_pipe_id();

// Whether the call writes to such a pipe, and the data differs only in words that point to the same
// place in both variants. If so, they are remembered.
bool sends_own_pointers_to_itself(Call& call, std::span<const std::byte> leaders, Address own);
// For the replay of a recording whose followers did not check that such pointers stay inside.
void trust_own_pipes();

constexpr bool may_expose_pipes(const Description& row) {
  using enum Action;
  const Argument data = row.arguments[1];
  return row.does(kDuplicateOnto, kDuplicate, kSetDescriptorFlags, kSplice, kExec) ||
         row.opens_path() || data.is(syscalls::Kind::kMessageIn) ||
         data.is(syscalls::Kind::kMessagesIn);
}

// For a follower: before a call that it agrees with, and after one whose result is positive.
void check_pipes_stay_inside(Call& call);
void receive_own_pointers(Call& call, std::size_t size);

}  // namespace variants

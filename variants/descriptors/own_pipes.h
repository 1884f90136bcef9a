// Pointers that pass through a pipe or a socket pair which the run has made.
//
// Such a pointer is no leak while only the run can read it. So a follower lets it pass, and notes
// it in a ledger that its processes share. The one that reads it puts the variant's own in its
// place, and then whatever it does with that is compared as usual.
//
// A pipe is **exposed** once it can be read in a way that followers do not see: when it is sent in
// a message, opened by its name, emptied by the kernel, or kept by the child of a vfork. A pointer
// that is unread then, or is written later, is reported by whichever process comes second. So is a
// printed one that is read in pieces, since its first digits do not tell it from other text.
#pragma once

#include <span>

#include "variants/engine/call.h"
#include "variants/engine/exec_state.h"

namespace variants {

// Whether the call writes to such a pipe, and the data differs only in pointers to the same place
// in both variants. If so, they are noted.
bool sends_pointers_inside(Call& call, std::span<const std::byte> leaders, Address own);
// The same for another build, whose pointers need not be to the same place. Both spans start with
// what may be a raw pointer.
bool passes_pointer_inside(const Replica& replica, int descriptor,
                           std::span<const std::byte> leaders, std::span<const std::byte> own);
// For the replay of a recording whose followers did not check that such pointers stay inside.
void trust_own_pipes();

constexpr bool concerns_pipes(const Description& row) {
  using enum Action;
  return row.does(kDuplicateOnto, kDuplicate, kSetDescriptorFlags, kSplice, kExec, kWrite,
                  kConnect) ||
         row.fallback.value != 0 || row.opens_path();
}

// For a follower: before a call that it agrees with, and after a write or a read.
void prepare_pipes(Call& call);
void note_piped_output(Call& call, long result);
void receive_own_pointers(Call& call, std::size_t size);

// In all variants, on both sides of execve.
void carry_pipes(const Replica& replica, ExecState& state);

// For a successor, which would read the old leader's.
bool has_pointers_to_read();

// For a snapshot, while all threads are parked: how many bytes are in each pipe.
void carry_unread_bytes(Carrier& carrier);

}  // namespace variants

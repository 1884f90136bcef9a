// Taking a follower's thread back to where it has been, with all that it has stored since.
//
// It works only between two calls, and while no other thread runs. The program's memory is made
// read-only, and each page is copied at the first store to it.
#pragma once

#include <optional>

#include "variants/state/replica.h"

namespace variants {

// `code` stays read-only, whatever is stored to it. Returns false if the kernel refuses.
bool start_undo_log(Replica& replica, Range code);
// For the real signal handler. Returns whether the store that has faulted can now be repeated.
bool log_page(Address address);
// In all. The log is of no more use once it is full.
std::size_t logged_page_count();
bool is_undo_log_full();
// Of the registers and all pages that may have changed, unless those are many.
std::optional<std::uint64_t> digest_of_logged_state(const Thread& thread);
// Puts back the memory and the registers.
void undo(Replica& replica);
void end_undo_log();

}  // namespace variants

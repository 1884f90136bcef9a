// Stores to a shared file mapping are output, and are compared.
//
// Before each call that could make them known, which is any but a look at a clock, the leader
// records the pages that its process has stored to. A follower compares the bytes that either has
// changed. The leader's page may hold an outsider's stores too. So where it differed from the
// follower's even before the first store, only the bytes that the follower has changed count.
#pragma once

#include <span>

#include "variants/engine/call.h"
#include "variants/memory/backing.h"

namespace variants {

// For all variants, once they have mapped a mirrored file. `descriptor` is -1 for a System V
// segment.
void note_mirror_mapping(Replica& replica, const Backing& backing, Range pages, int descriptor);

// Whether the mirror's contents are not compared.
bool is_ignored_by_rule(std::uint32_t mirror);

// Whether the leader's byte at `at` in a page is the same as the follower's, or as good as that.
bool bytes_agree(std::uint32_t mirror, std::span<const std::byte> leaders,
                 std::span<const std::byte> own, std::size_t at);

// At the start of each call of a process that has mirrors, and at the end of such a call.
[[gnu::noinline]] void begin_checkpoint(Call& call);
[[gnu::noinline]] void end_checkpoint(Replica& replica);
bool is_in_checkpoint(const Replica& replica);
// Whether the thread saw the same in its shared files as the leader's did, before its last call.
bool has_current_view(const Replica& replica);

// For a leader that is about to park.
void record_stores(Replica& replica);

// For a follower. It compares all that the leader had stored by the record with that sequence
// number.
[[gnu::noinline]] void note_leaders_frame(Replica& replica, const Frame& frame);
// Closes its open pages, and keeps what it has stored to them for that comparison.
void collect_own_stores(Replica& replica);
bool has_stores_to_compare();
[[gnu::noinline]] void compare_stores(Call& call, std::uint64_t sequence = UINT64_MAX);
// The same for a successor, which reports nothing.
bool are_stores_settled(Replica& replica);
// For the successor of a process that has crashed, after that. It has run on to its next call, so
// it may have stored more than the leader. Returns those stores to a page, if the file's page is
// `real` and nobody but the leader has changed that since the two last agreed.
const protocol::PageStores* stores_past_crash(std::uint32_t mirror, std::uint64_t offset,
                                              std::span<const std::byte> real);
// Once the process has changed its role, and its mappings with it.
void restart_store_watch(Replica& replica);

// Whether the mirror is shared memory rather than a file, so that it may hold pointers.
bool is_in_memory_only(std::uint32_t mirror);
// For a snapshot.
void carry_mapped_files(Carrier& carrier);

}  // namespace variants

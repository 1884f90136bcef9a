// Stores to a mapped file by processes outside the run, such as a cache's daemon or a database's
// other clients.
//
// The leader keeps a digest of each page of a small file, as the followers have it. After its calls
// it **checks** the real pages, within a budget, and sends any that has changed. That is not exact,
// since a page can change while the program is reading it. So once an outsider has been seen, the
// mirror is **trapped**: each access to it faults, and is an event with a record of its own (see
// instructions/trapped_accesses.h). That ends when the outsider has long been quiet.
//
// A file that is locked or open for reading only is meant to be shared, so it starts out trapped,
// until the run has spent an allowance on such files.
//
// All of this needs the shared turn.
#pragma once

#include <span>

#include "variants/engine/call.h"
#include "variants/memory/backing.h"

namespace variants {

// For the leader, once a process has mapped a file whose mirror is new.
void start_checking(const Backing& backing, int descriptor);

// For all variants, after each mapping.
void note_mirror_in_use(std::uint32_t mirror);

// What the run does to a page itself. Offsets are those in the file.
void note_page_opened(std::uint32_t mirror, std::uint64_t offset);
void note_stores(const protocol::PageStores& stores);
void forget_digests(std::uint32_t mirror, Range offsets);

// At the end of a leader's record.
void look_for_outside_stores(Call& call);

// For the leader, with a copy of a trapped page. The first sends it unless the followers have it.
void refill(Replica& replica, std::uint32_t mirror, std::uint64_t offset,
            std::span<const std::byte> page);
void note_trapped_store(std::uint32_t mirror, std::uint64_t offset,
                        std::span<const std::byte> page);
void count_trapped_access(std::uint32_t mirror);

// For all variants, before a call. Lets the kernel read trapped pages until the call ends.
void expose_trapped_input(Replica& replica, Address start, std::size_t size);

// For a follower.
void take_refill(const Replica& replica, const protocol::PageFill& fill);

}  // namespace variants

// Finding out which pages of its shared file mappings a process stores to.
//
// The pages are kept read-only. The first store to one faults, and the monitor opens the page and
// keeps a copy of it as it was. The kernel must never meet a closed page, since it would fail with
// EFAULT. So a call's output buffers are exposed while it lasts, and a page stays open while it
// holds a robust mutex that the kernel may have to mark.
//
// In a leader that fills mirrors lazily, a page that the followers lack cannot even be read. It is
// sent when the program first touches it, or passes it to a call.
//
// All of this happens under the turn, so it is not done under --order relaxed.
#pragma once

#include <optional>
#include <span>

#include "variants/state/replica.h"

namespace variants {

// A shared mapping of a mirrored file, or part of one.
struct MirrorMapping {
  Range range;
  Address origin;  // Where the file's first byte would be.
  std::uint32_t mirror;
  int protection;  // The program's.
};

inline constexpr Range kAllAddresses{0, interpose::kAddressLimit};

// Calls `visit` with each such part of `range`.
void for_each_mirror_mapping(Range range, auto visit) {
  for (const auto [whole, attributes] : interpose::address_map().with_tags(range)) {
    const std::uint32_t mirror = attributes.tag - 1;
    if (mirror >= protocol::kMaxMirrors || !attributes.shared) continue;
    visit(MirrorMapping{{std::max(whole.start, range.start), std::min(whole.end, range.end)},
                        attributes.origin,
                        mirror,
                        attributes.protection});
  }
}

inline constinit bool process_has_mirrors = false;
inline bool has_mirrors() { return process_has_mirrors; }

// Whether stores to the mapping fault.
bool is_watched(const interpose::Mapping& mapping);
// Whether a leader can read the page without having to send it.
bool is_known_to_followers(const interpose::Mapping& mapping, Address page);

bool is_hidden_page(const MirrorMapping& mapping, Address page);

// Every access to a trapped mirror faults. See outside_stores.h.
inline constinit bool has_trapped_mirrors = false;
bool is_trapped(const MirrorMapping& mapping);
void trap_mirror(const Replica& replica, std::uint32_t mirror, bool traps);

// The mapping there, if it is trapped and the program may make that access.
std::optional<MirrorMapping> find_trapped_mapping(Address address, int access);
// Closes pages again that have been opened for an instruction.
void close_pages(const Replica& replica, Range pages);

// For a range that the kernel has just mapped. A leader sends what it cannot send later.
void start_using(Replica& replica, Range range);
// Closes the mirrors' pages in a range that has the program's own protection. None may be open.
void watch_mappings(const Replica& replica, Range range = kAllAddresses);
// Gives them that protection back. The pages that are open stay on the list.
void unwatch_mappings(Range range);
// The same for all, and for good.
void stop_watching_mappings();
// For the replay of a recording that was made without any of this.
void never_watch_mappings();

// See interpose::claim_page_fault().
bool claim_mirror_fault(Thread& thread, Address address, int access, bool in_monitor);
// A page on which the monitor itself faults cannot be sent in the midst of a frame. This sends it.
[[gnu::noinline]] void send_deferred_pages(Replica& replica);

// Lets the kernel read there.
void reveal_to_kernel(Replica& replica, Address start, std::size_t size);
// Lets the kernel store there until the thread's call ends. Such stores are not noticed.
void expose_to_kernel(Replica& replica, Address start, std::size_t size);
void end_exposure(Replica& replica);
// After a handover, which has ended all calls.
void forget_exposures(const Replica& replica);

bool has_open_pages();
// Puts back what the open pages held when they were opened.
void undo_uncollected_stores();
// Closes the open pages, and hands what has been stored in each to `take`.
void collect_stores(Replica& replica, void (*take)(Replica&, const protocol::PageStores&));

std::uint64_t digest_of(std::span<const std::byte> page, std::uint64_t seed = 0);

// For a snapshot.
void carry_trapped_mirrors(Carrier& carrier);

}  // namespace variants

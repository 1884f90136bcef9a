// Finding out which pages of its shared file mappings a process stores to.
//
// The pages are kept read-only. The first store to one faults, and the monitor opens the page and
// keeps a copy of it as it was. The kernel must never meet a closed page, since it would fail with
// EFAULT. So a call's output buffers are exposed while it lasts, and a page stays open while it
// holds a robust mutex that the kernel may have to mark.
//
// All of this happens under the turn, so it is not done under --order relaxed.
#pragma once

#include <span>

#include "variants/state/replica.h"

namespace variants {

// A shared mapping of a mirrored file.
struct MirrorMapping {
  Range range;
  Address origin;  // Where the file's first byte would be.
  std::uint32_t mirror;
  bool is_watched;
};

inline constinit bool process_has_mirrors = false;
inline bool has_mirrors() { return process_has_mirrors; }
std::span<const MirrorMapping> mirror_mappings();

// Looks for such mappings, and closes those that are writable. No page may be open.
void watch_mappings(const Replica& replica);
// For the replay of a recording that was made without this.
void never_watch_mappings();
// Gives them their own protection back. The pages that are open stay on the list.
void stop_watching_mappings();

// Lets the kernel store there until the thread's call ends. Such stores are not noticed.
void expose_to_kernel(Replica& replica, Address start, std::size_t size);
void end_exposure(Replica& replica);
// After a handover, which has ended all calls.
void forget_exposures(const Replica& replica);

// Closes the open pages, and hands what has been stored in each to `take`.
void collect_stores(Replica& replica, void (*take)(Replica&, const protocol::PageStores&));

std::uint64_t digest_of(std::span<const std::byte> page, std::uint64_t seed = 0);

}  // namespace variants

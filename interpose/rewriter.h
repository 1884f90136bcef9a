// Lazy rewriting: once a site has trapped, it jumps to the gate by way of a stub.
//
// The rules:
// - Only private code that cannot be written is patched, since a jump borrows the bytes after it.
// - A patch is undone before its site, its borrowed bytes or its stub change or move.
// - A site that cannot be patched keeps trapping, which is slow but right.
//
// Everything here but is_at_stub() needs the lock.
#pragma once

#include <cstddef>

#include "interpose/carrier.h"
#include "interpose/jumps.h"
#include "interpose/thread.h"

namespace interpose {

// `instruction` is what stands at `site`. Its stub will enter the monitor with `event`.
void rewrite_site(Address site, Code instruction, Event event);

// Makes a site raise a general protection fault, which needs no stub.
bool make_site_fault(Address site, Event event);
// The event of such a site, or kNone.
Event event_of_faulting_site(Address site);
// Rewrites such a site once it has proved to be busy.
void count_fault(Range site);

// Whether the site has been rewritten, perhaps by another thread since it trapped.
bool is_rewritten(Address site);

// Whether any patch has changed these bytes, or relies on them.
bool has_patch_in(Range range);

// Makes the instructions in `replaced`, at least a jump's worth, enter the monitor with
// `event`. No thread may be running them. `moved` then runs in their stead, with the
// displacement at `displacement_at`, unless that is 0, adjusted for its new place. Returns what rip
// will be at the event, or 0.
Address detour_code(Range replaced, Code moved, std::size_t displacement_at, Event event);
// A stub for kDetourReturn, or 0 if nothing is detoured.
Address detour_return_stub();
bool is_return_stub(Address address);

// Undoes the patches that depend on `range`, and gives up the stub pages in it.
void withdraw_from(Range range, bool unmapping = false);

// The same without giving up any page.
void undo_patches_in(Range range);
// Puts the program's own bytes into a copy of the code at `start`.
void unpatch_copy(std::span<std::uint8_t> copy, Address start);

// Where `range` holds a copy of the patched code that was there before, gives it its own bytes
// back.
void unpatch_copied_code(Range range);

// For a snapshot. The patched pages and the stubs are copied as they are. Once they have been
// restored, each stub has to learn the new address at which the program goes on.
void carry_patches(Carrier& carrier);
void for_each_patched_range(void* context, void (*visit)(void*, Range));
void move_stubs(const Carrier& carrier);

// Whether the thread is about to run a stub, where no unwinder would find its way.
bool is_at_stub(const Thread& thread);

}  // namespace interpose

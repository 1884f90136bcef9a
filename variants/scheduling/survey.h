// The leader's account of the exact point at which it has stopped a thread.
//
// A loop passes its site many times, and the registers may be the same each time: the counter of an
// outer loop can be anywhere in memory. But the thread has to be able to find that counter. So the
// survey follows pointers, nearest first, from the registers, the stack, the words just used and
// the globals of the code that is running. That covers all of a small program, and of a large one
// a fixed number of pages. It records a digest of each page that is new to it or has
// changed lately.
//
// Asking the kernel for the written pages would take a walk of all page tables at each stop, and
// two descriptors that a sandbox or a dropped privilege denies.
#pragma once

#include "interpose/x86/site_chooser.h"
#include "variants/state/replica.h"

namespace variants {

// Prepares for a stop at a later tick, by which the counters in these pages will have changed.
void copy_nearest_pages(Replica& replica, const interpose::SiteChooser& chooser);

// Writes the Point and Digests frames. `is_brief` is for a thread that keeps coming back to a
// poll, whose changing pages are known by now.
void record_exact_point(Replica& replica, const interpose::SiteChooser& chooser, bool is_brief);

}  // namespace variants

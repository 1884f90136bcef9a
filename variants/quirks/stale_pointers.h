// Some programs store pointers that they never follow again: in structures that they cache in a
// file, or in padding. Where the table of quirks says so, pointers are compared by where they
// point.
#pragma once

#include "variants/engine/stages.h"

namespace variants {

// From now on, files that the process creates count if their paths have one of the table's
// fragments in them.
void expect_stale_pointers();

// After a call has created a file.
void note_created_file(const Call& call, int descriptor);

// Whether the bytes are such a buffer or go to such a file, and differ in pointers only.
bool has_stale_pointers_only(const Call& call, const stage::BytesDiffer& difference);

// The same for the first byte of data that is compared as a stream.
bool starts_stale_pointer(const Replica& replica, int descriptor,
                          std::span<const std::byte> leaders, Address own);

void carry_stale_pointers(Carrier& carrier);

}  // namespace variants

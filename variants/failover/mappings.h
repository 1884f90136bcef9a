// A leader maps shared files and System V segments themselves, and a follower its mirrors of them.
// In a handover the two swap.
//
// The file is the truth, since others may write it. The successor maps it as it is, and writes back
// nothing that the program has not stored. Where it cannot be sure that it has seen what the file
// holds, and that the file holds what it has stored, it does not take over.
#pragma once

#include "interpose/address_map.h"
#include "variants/engine/call.h"

namespace variants {

// In all variants: what the program asks for a mirror's mapping has to be asked again for the new
// one, as has that for any mapping in a seeded follower.
void note_advice(Range pages, int advice);
void note_memory_lock(const Call& call);
void repeat_advice(const interpose::Mapping& mapping);
// In the child of a fork, which lacks those with MADV_DONTFORK.
void forget_unforked_mappings();

// For the successor, in kCheck, kTransfer and kFinish.
protocol::RefusalReason check_mappings(Replica& replica);
void map_real_files(const Replica& replica);
void store_own_bytes();

// The coordinator has filled the mirrors with what the files hold now.
void map_mirrors(const Replica& replica);

}  // namespace variants

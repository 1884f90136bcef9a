// Finding out where watched bytes have been copied from. No instruction is decoded: code that
// copies has a pointer to its source in a register, so the bytes are looked for around each.
#pragma once

#include "variants/state/replica.h"

namespace variants {

// `registers` are as of the store. Returns the address of the other copy, or 0.
Address find_copy_source(const protocol::WatchedBytes& watched,
                         const interpose::Registers& registers);

}  // namespace variants

// Under `--on-divergence continue`, a follower notes a difference and goes on. See
// variants/protocol/differences.h.
#pragma once

#include <string_view>

#include "variants/engine/call.h"
#include "variants/engine/mismatch.h"
#include "variants/protocol/comparison.h"
#include "variants/protocol/hash.h"

namespace variants {

// Adds text to a key, with every word that has a digit in it taken for the same.
void add_shape(protocol::Hash& key, std::string_view text);

// Once this is so, keys have to be coarse, or there will be no room for other kinds of difference.
bool has_many_differences();

// Returns false, and does nothing, if the follower has to diverge instead. `hunk` is for data. Its
// two sides must start where they were in step.
bool note_difference(const Call& call, const Mismatch& mismatch, std::uint64_t key,
                     const protocol::Hunk* hunk = nullptr);

}  // namespace variants

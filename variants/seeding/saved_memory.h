// The program's memory in an image: a list of its mappings, and runs of pages.
//
// A run is a Range and its bytes, and lies within one mapping. Each list ends with an empty range.
// Pages of zeroes are left out, and so are those of an installed file that have not been changed.
#pragma once

#include "interpose/address_map.h"
#include "variants/state/replica.h"

namespace variants {

struct SavedMapping {
  interpose::Mapping mapping;
  // The key of shared anonymous memory, or the generation of a mirror.
  std::uint64_t key;
  bool grows_down;
};

void save_mappings(Carrier& carrier, const Replica& replica);

// The pages that a fork would share or lose, and the others. These return false if they have failed
// or taken longer than `longest`.
bool save_unfrozen_pages(Carrier& carrier, Replica& replica, Nanoseconds longest);
bool save_frozen_pages(Carrier& carrier, const Replica& replica, Nanoseconds longest);

}  // namespace variants

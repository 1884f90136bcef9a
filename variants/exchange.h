// Moving bytes from the leader to the followers. Each function is called by every variant at the
// same point of the same record, and does nothing in a lone leader.
#pragma once

#include <cstddef>
#include <type_traits>

#include "variants/call.h"

namespace variants {

// A follower's next frame, which must have this tag.
const Frame& expect(Call& call, Tag tag);

// What is being compared, for a report.
struct Subject {
  int argument = -1;
  bool outgoing = false;        // Part of the data that the call sends or stores.
  bool stale_pointers = false;  // It may hold pointers that nobody follows. See pointers.h.
};

// A follower that has other bytes than the leader diverges. Memory that cannot be read counts as
// empty.
void check_memory(Call& call, Subject subject, Address address, std::size_t size);
void check_string(Call& call, int argument, Address address, std::size_t limit);

template <typename T>
void check_value(Call& call, int argument, const T& value) {
  static_assert(std::has_unique_object_representations_v<T>);
  check_memory(call, {argument}, interpose::address_of(&value), sizeof value);
}

void check_address(Call& call, int argument, Address address);
// For a word that the kernel will give back. It is not compared, but remembered: see pointers.h.
void pair_cookie(Call& call, std::uint64_t cookie);

// Followers get the leader's bytes, at their own `address`. The leader may give a smaller size.
void copy_memory(Call& call, Address address, std::size_t size);
// The same where the kernel leaves gaps, such as padding. A follower keeps its own pointers in
// them.
void copy_structure(Call& call, Address address, std::size_t size);

template <typename T>
void share(Call& call, T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  copy_memory(call, interpose::address_of(&value), sizeof value);
}

}  // namespace variants

// Telling the pointers in a leader's memory from its other data, in order to move them to a
// follower's window.
//
// Windows differ in one byte of an address, so a word with the leader's that points into a live
// mapping is nearly always a pointer. That holds too for the two forms in which glibc disguises
// some. Other data passes more easily for an unaligned or a tagged pointer. So most of those are
// only noted, until a follower has followed one: then its replacement moves them too.
#pragma once

#include "variants/engine/call.h"

namespace variants {

class PointerGuess {
 public:
  // The mappings have been restored. `guard` is the word with which glibc mangles pointers.
  PointerGuess(Address leaders_window, std::uint64_t guard);

  // For a word at `place`, or with 0 in a register.
  std::uint64_t moved(std::uint64_t word, Address place = 0) const;
  // A compiler may turn a pointer into a local array into an index from address 0. Such a word is
  // told by being on the same stack, or in a register of its thread: `near` is an address there.
  std::uint64_t moved_index(std::uint64_t word, Address near) const;
  // `continues` says that the bytes before the range have just been seen to. Code holds its
  // pointers at any offset.
  void move_pointers(Range range, bool continues, bool is_code) const;
  // An allocator may find its state by the high bits of an address, in a table that is all but
  // empty. Those entries have to move as far as the window does.
  void move_radix_roots() const;

 private:
  bool is_pointer(std::uint64_t word) const;
  bool is_among_pointers(const std::uint64_t* word, Range range) const;
  void look_at_tagged(std::uint64_t& word, Range range) const;
  void look_for_unaligned(Address word, Range range, bool is_code) const;

  Address from_;
  std::uint64_t distance_;
  std::uint64_t guard_;
  std::uint8_t forms_;
};

// For a follower that cannot go on. If that is due to a word which it has only noted, it tells the
// coordinator so and does not return.
void own_up_to_missed_pointer(const Call& call);

}  // namespace variants

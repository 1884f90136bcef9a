// What is mapped where. Finding a mapping, finding room and making a change all take logarithmic
// time, since a program may have tens of thousands of mappings.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <iterator>
#include <optional>
#include <span>
#include <utility>

#include "interpose/kernel.h"

namespace interpose {

struct Attributes {
  // What the pages hold, which a snapshot has to know. The numbers from kFirstKnownFile on stand
  // for unchanged files that the handler can map again.
  enum Contents : std::uint16_t {
    kAnonymous,
    kUntouched,  // Anonymous, and never accessible so far.
    kFile,
    kChangedFile,  // It has been writable.
    kFirstKnownFile,
  };

  void protect(int wanted) {
    protection = wanted;
    if (contents == kUntouched && wanted != PROT_NONE) contents = kAnonymous;
    if (contents >= kFile && (wanted & PROT_WRITE) != 0) contents = kChangedFile;
  }

  std::uint8_t protection = 0;
  bool shared = false;
  bool stubs = false;      // The rewriter's, not the program's.
  std::uint8_t marks = 0;  // These two are the handler's.
  std::uint16_t tag = 0;
  std::uint16_t contents = kAnonymous;
  Address origin = 0;  // With a tag or a file: where the first byte of that would be.

  bool operator==(const Attributes&) const = default;
};

struct Mapping {
  Range range;
  Attributes attributes;
};

// It is a treap: a search tree that stays shallow because its nodes have random ranks.
class AddressMap {
 public:
  // The index of a node, from 1.
  using Link = std::uint32_t;
  struct Node {
    Mapping mapping;
    Link lower = 0;
    Link higher = 0;
    // These are about the node and all below it.
    Range hull;
    std::size_t largest_gap = 0;
    bool has_tag = false;
  };

  // Some mappings, in order. It looks each one up anew, so the map may change meanwhile.
  class Selection {
   public:
    using value_type = Mapping;
    using difference_type = std::ptrdiff_t;

    Selection() = default;
    Selection(const AddressMap& map, Range range, bool needs_tag)
        : map_(&map), end_(range.size() != 0 ? range.end : 0), needs_tag_(needs_tag) {
      move_to(range.start);
    }

    Selection begin() const { return *this; }
    static std::default_sentinel_t end() { return {}; }
    bool empty() const { return current_.range.size() == 0; }
    bool operator==(std::default_sentinel_t) const { return empty(); }
    Mapping operator*() const { return current_; }
    Selection& operator++() {
      move_to(current_.range.end);
      return *this;
    }
    void operator++(int) { ++*this; }

   private:
    void move_to(Address address);

    const AddressMap* map_ = nullptr;
    Address end_ = 0;
    bool needs_tag_ = false;
    Mapping current_;
  };

  // `tag_counts` gets the number of mappings with each tag that it has room for.
  constexpr explicit AddressMap(std::span<Node> storage, std::span<std::uint32_t> tag_counts = {})
      : storage_(storage), tag_counts_(tag_counts) {}

  // Any one change fits while this is true.
  bool has_room() const { return size_ + 2 <= storage_.size(); }

  // Neighbours with equal attributes merge.
  void assign(Range range, Attributes attributes);
  void erase(Range range);
  // These two leave unmapped parts of the range as they are. Stubs take no marks.
  void protect(Range range, int protection);
  void mark(Range range, std::uint8_t marks, bool is_set);

  const Mapping* find(Address address) const;
  Selection overlapping(Range range) const { return {*this, range, false}; }
  Selection all() const { return overlapping(kEverywhere); }
  Selection with_tags(Range range = kEverywhere) const { return {*this, range, true}; }
  bool has_tag(std::uint16_t tag) const { return tag_counts_[tag] != 0; }

  // The highest aligned place in `area` for `size` bytes that is `margin` away from all mappings
  // but stubs. It may pass over a gap that only just fits.
  std::optional<Address> find_room(Range area, std::size_t size, std::size_t alignment,
                                   std::size_t margin = 0) const;

 private:
  static constexpr Range kEverywhere{0, UINT64_MAX};

  Node& at(Link link) const { return storage_[link - 1]; }
  template <typename Change>
  void change(Range range, Change change);
  const Mapping* first_ending_after(Link tree, Address address, bool needs_tag) const;
  std::optional<Range> highest_gap(Link tree, Range around, Address limit, std::size_t size) const;
  Link summarise(Link tree);
  std::pair<Link, Link> split(Link tree, Address start);
  Link join(Link lower, Link higher);
  void insert(const Mapping& mapping);
  void remove(Address start);

  std::span<Node> storage_;
  std::span<std::uint32_t> tag_counts_;
  std::size_t size_ = 0;
  Link root_ = 0;
  Link first_free_ = 0;  // Nodes that have been removed are chained through `lower`.
};

}  // namespace interpose

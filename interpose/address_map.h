// What is mapped where, as a sorted list of ranges.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "interpose/kernel.h"

namespace interpose {

struct Attributes {
  std::uint8_t protection = 0;
  bool shared = false;
  bool stubs = false;      // The rewriter's, not the program's.
  std::uint8_t marks = 0;  // These two are the handler's.
  std::uint16_t tag = 0;
  Address origin = 0;  // With a tag and a file: where the file's first byte would be.

  bool operator==(const Attributes&) const = default;
};

struct Mapping {
  Range range;
  Attributes attributes;
};

class AddressMap {
 public:
  constexpr explicit AddressMap(std::span<Mapping> storage) : storage_(storage) {}

  // Any one change fits while this is true.
  bool has_room() const { return size_ + 2 <= storage_.size(); }

  // Neighbours with equal attributes merge.
  void assign(Range range, Attributes attributes);
  void erase(Range range);
  // These two leave unmapped parts of the range as they are. Only shared mappings take marks.
  void protect(Range range, int protection);
  void mark(Range range, std::uint8_t marks, bool is_set);

  const Mapping* find(Address address) const;
  std::span<const Mapping> overlapping(Range range) const;
  std::span<const Mapping> all() const { return storage_.first(size_); }

  // The highest aligned place in `area` for `size` bytes that is `margin` away from all mappings
  // but stubs.
  std::optional<Address> find_room(Range area, std::size_t size, std::size_t alignment,
                                   std::size_t margin = 0) const;

 private:
  template <typename Change>
  void change(Range range, Change change);
  std::size_t first_ending_after(Address address) const;
  void replace(std::size_t first, std::size_t last, std::span<const Mapping> pieces);

  std::span<Mapping> storage_;
  std::size_t size_ = 0;
};

}  // namespace interpose

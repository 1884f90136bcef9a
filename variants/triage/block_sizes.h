// The sizes of the live blocks of a heap, by their addresses.
#pragma once

#include <optional>

#include "variants/state/buffer.h"
#include "variants/state/vocabulary.h"

namespace variants {

class BlockSizes {
 public:
  // `address` is not 0.
  void put(Address address, std::size_t size);
  // Forgets the block. Returns nothing if there is none.
  std::optional<std::size_t> take(Address address);

 private:
  // A hash table with linear probing. A free row has address 0.
  struct Row {
    Address address;
    std::size_t size;
  };

  std::span<Row> rows() const { return rows_.as<Row>(); }
  std::size_t home_of(Address address) const;
  std::size_t find(Address address) const;
  void grow();

  Buffer rows_;
  std::size_t count_ = 0;
};

}  // namespace variants

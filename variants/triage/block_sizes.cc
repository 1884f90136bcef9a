#include "variants/triage/block_sizes.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace variants {

std::size_t BlockSizes::home_of(Address address) const {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return address * kGoldenRatio >> 1 >> std::countl_zero(rows().size() | 1);
}

// Returns the block's row, or the free one that it would get.
std::size_t BlockSizes::find(Address address) const {
  std::size_t at = home_of(address);
  while (rows()[at].address != 0 && rows()[at].address != address)
    at = (at + 1) & (rows().size() - 1);
  return at;
}

void BlockSizes::grow() {
  constexpr std::size_t kLeastRows = 256;
  Buffer old = std::exchange(rows_, {});
  rows_.extend(std::max(2 * old.size(), kLeastRows * sizeof(Row)));
  std::ranges::fill(rows(), Row{});
  for (const Row& row : old.as<Row>()) {
    if (row.address != 0) rows()[find(row.address)] = row;
  }
  old.free();
}

void BlockSizes::put(Address address, std::size_t size) {
  if (2 * count_ >= rows().size()) grow();
  Row& row = rows()[find(address)];
  if (row.address == 0) ++count_;
  row = {address, size};
}

std::optional<std::size_t> BlockSizes::take(Address address) {
  if (address == 0 || count_ == 0) return std::nullopt;
  std::size_t hole = find(address);
  if (rows()[hole].address == 0) return std::nullopt;
  const std::size_t size = rows()[hole].size;
  // Each later row that a search would no longer reach moves up into the hole.
  const std::size_t mask = rows().size() - 1;
  for (std::size_t at = (hole + 1) & mask; rows()[at].address != 0; at = (at + 1) & mask) {
    if (((at - home_of(rows()[at].address)) & mask) >= ((at - hole) & mask))
      rows()[std::exchange(hole, at)] = rows()[at];
  }
  rows()[hole] = {};
  --count_;
  return size;
}

}  // namespace variants

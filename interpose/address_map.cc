#include "interpose/address_map.h"

#include <algorithm>

namespace interpose {
namespace {

// A node's rank has to be independent of its address, and a hash of its index is.
std::uint64_t rank_of(std::uint64_t link) {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  link *= kOdd;
  return (link ^ link >> 32) * kOdd;
}

}  // namespace

// NOLINTBEGIN(misc-no-recursion): the tree is a few dozen nodes deep.
const Mapping* AddressMap::first_ending_after(Link tree, Address address, bool needs_tag) const {
  for (; tree != 0 && at(tree).hull.end > address && (at(tree).has_tag || !needs_tag);
       tree = at(tree).higher) {
    const Mapping& mapping = at(tree).mapping;
    if (mapping.range.end <= address) continue;
    if (mapping.range.start > address) {
      if (const Mapping* lower = first_ending_after(at(tree).lower, address, needs_tag))
        return lower;
    }
    if (!needs_tag || mapping.attributes.tag != 0) return &mapping;
  }
  return nullptr;
}

// The highest gap with `size` bytes below `limit`. The tree's mappings are all that lie in
// `around`.
std::optional<Range> AddressMap::highest_gap(Link tree, Range around, Address limit,
                                             std::size_t size) const {
  if (around.start >= limit || std::min(around.end, limit) - around.start < size)
    return std::nullopt;
  if (tree == 0) return Range{around.start, std::min(around.end, limit)};
  const Node& node = at(tree);
  if (std::max({node.largest_gap, node.hull.start - around.start, around.end - node.hull.end}) <
      size)
    return std::nullopt;
  const auto gap = highest_gap(node.higher, {node.mapping.range.end, around.end}, limit, size);
  return gap ? gap : highest_gap(node.lower, {around.start, node.mapping.range.start}, limit, size);
}

// Returns the trees of the mappings that start before `start`, and of the others.
std::pair<AddressMap::Link, AddressMap::Link> AddressMap::split(Link tree, Address start) {
  if (tree == 0) return {};
  const bool is_before = at(tree).mapping.range.start < start;
  Link& child = is_before ? at(tree).higher : at(tree).lower;
  const auto [lower, higher] = split(child, start);
  child = is_before ? lower : higher;
  summarise(tree);
  return is_before ? std::pair(tree, higher) : std::pair(lower, tree);
}

AddressMap::Link AddressMap::join(Link lower, Link higher) {
  if (lower == 0 || higher == 0) return lower | higher;
  if (rank_of(lower) > rank_of(higher)) {
    at(lower).higher = join(at(lower).higher, higher);
    return summarise(lower);
  }
  at(higher).lower = join(lower, at(higher).lower);
  return summarise(higher);
}
// NOLINTEND(misc-no-recursion)

AddressMap::Link AddressMap::summarise(Link tree) {
  Node& node = at(tree);
  node.hull = node.mapping.range;
  node.largest_gap = 0;
  node.has_tag = node.mapping.attributes.tag != 0;
  for (const Link link : {node.lower, node.higher}) {
    if (link == 0) continue;
    const Node& child = at(link);
    const std::size_t gap =
        link == node.lower ? node.hull.start - child.hull.end : child.hull.start - node.hull.end;
    node.largest_gap = std::max({node.largest_gap, child.largest_gap, gap});
    node.hull = {std::min(node.hull.start, child.hull.start),
                 std::max(node.hull.end, child.hull.end)};
    node.has_tag |= child.has_tag;
  }
  return tree;
}

void AddressMap::insert(const Mapping& mapping) {
  ++size_;
  const Link link = first_free_ != 0 ? std::exchange(first_free_, at(first_free_).lower) : size_;
  at(link) = {};
  at(link).mapping = mapping;
  if (mapping.attributes.tag < tag_counts_.size()) ++tag_counts_[mapping.attributes.tag];
  const auto [lower, higher] = split(root_, mapping.range.start);
  root_ = join(join(lower, summarise(link)), higher);
}

void AddressMap::remove(Address start) {
  const auto [lower, rest] = split(root_, start);
  const auto [link, higher] = split(rest, start + 1);
  root_ = join(lower, higher);
  const std::uint16_t tag = at(link).mapping.attributes.tag;
  if (tag < tag_counts_.size()) --tag_counts_[tag];
  at(link).lower = std::exchange(first_free_, link);
  --size_;
}

void AddressMap::Selection::move_to(Address address) {
  const Mapping* next = map_->first_ending_after(map_->root_, address, needs_tag_);
  current_ = next != nullptr && next->range.start < end_ && address < end_ ? *next : Mapping{};
}

const Mapping* AddressMap::find(Address address) const {
  for (Link tree = root_; tree != 0;) {
    const Node& node = at(tree);
    if (node.mapping.range.contains(address)) return &node.mapping;
    tree = address < node.mapping.range.start ? node.lower : node.higher;
  }
  return nullptr;
}

void AddressMap::erase(Range range) {
  for (const auto [hit, attributes] : overlapping(range)) {
    remove(hit.start);
    if (hit.start < range.start) insert({{hit.start, range.start}, attributes});
    if (hit.end > range.end) insert({{range.end, hit.end}, attributes});
  }
}

void AddressMap::assign(Range range, Attributes attributes) {
  if (range.size() == 0) return;
  erase(range);
  for (const Address beside : {range.start - 1, range.end}) {
    const Mapping* neighbour = find(beside);
    if (neighbour == nullptr || neighbour->attributes != attributes) continue;
    range = {std::min(range.start, neighbour->range.start),
             std::max(range.end, neighbour->range.end)};
    remove(neighbour->range.start);
  }
  insert({range, attributes});
}

template <typename Change>
void AddressMap::change(Range range, Change change) {
  for (Address done = range.start; auto [piece, attributes] : overlapping(range)) {
    piece = {std::max(piece.start, done), std::min(piece.end, range.end)};
    change(attributes);
    assign(piece, attributes);
    done = piece.end;
  }
}

void AddressMap::protect(Range range, int protection) {
  change(range, [protection](Attributes& attributes) { attributes.protect(protection); });
}

void AddressMap::mark(Range range, std::uint8_t marks, bool is_set) {
  change(range, [=](Attributes& attributes) {
    if (!attributes.stubs)
      attributes.marks = is_set ? attributes.marks | marks : attributes.marks & ~marks;
  });
}

std::optional<Address> AddressMap::find_room(Range area, std::size_t size, std::size_t alignment,
                                             std::size_t margin) const {
  // After this many gaps that the alignment has spoilt, only those count that it cannot.
  constexpr int kTightGaps = 8;
  int spoilt = 0;
  for (Address limit = area.end;;) {
    const std::size_t padding = spoilt < kTightGaps ? 0 : alignment - kPageSize;
    const std::optional<Range> gap = highest_gap(root_, kEverywhere, limit, size + padding);
    if (!gap) return std::nullopt;
    const Address place = align_down(gap->end - size, alignment);
    if (place < area.start) return std::nullopt;
    if (place < gap->start) {
      ++spoilt;
      limit = gap->start;
      continue;
    }
    const Selection near = overlapping({place - std::min(place, margin), place + size + margin});
    const auto nearest = std::ranges::find_if(
        near.begin(), near.end(), [](const Mapping& other) { return !other.attributes.stubs; });
    if (nearest.empty()) return place;
    limit = (*nearest).range.start - std::min((*nearest).range.start, margin);
  }
}

}  // namespace interpose

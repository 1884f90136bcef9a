#include "interpose/address_map.h"

#include <algorithm>
#include <array>

namespace interpose {

std::size_t AddressMap::first_ending_after(Address address) const {
  const auto end_of = [](const Mapping& mapping) { return mapping.range.end; };
  return std::ranges::upper_bound(all(), address, {}, end_of) - all().begin();
}

void AddressMap::replace(std::size_t first, std::size_t last, std::span<const Mapping> pieces) {
  Mapping* const base = storage_.data();
  if (pieces.size() != last - first) {
    __builtin_memmove(base + first + pieces.size(), base + last, (size_ - last) * sizeof(Mapping));
  }
  std::ranges::copy(pieces, base + first);
  size_ += pieces.size() - (last - first);
}

std::span<const Mapping> AddressMap::overlapping(Range range) const {
  const std::size_t first = first_ending_after(range.start);
  std::size_t last = first;
  while (last < size_ && range.size() != 0 && storage_[last].range.start < range.end) ++last;
  return all().subspan(first, last - first);
}

const Mapping* AddressMap::find(Address address) const {
  const std::size_t index = first_ending_after(address);
  return index < size_ && storage_[index].range.contains(address) ? &storage_[index] : nullptr;
}

void AddressMap::erase(Range range) {
  const std::span<const Mapping> hit = overlapping(range);
  if (hit.empty()) return;
  std::array<Mapping, 2> rest;
  std::size_t count = 0;
  if (hit.front().range.start < range.start) {
    rest[count++] = {{hit.front().range.start, range.start}, hit.front().attributes};
  }
  if (hit.back().range.end > range.end) {
    rest[count++] = {{range.end, hit.back().range.end}, hit.back().attributes};
  }
  const std::size_t first = hit.data() - storage_.data();
  replace(first, first + hit.size(), std::span(rest).first(count));
}

void AddressMap::assign(Range range, Attributes attributes) {
  if (range.size() == 0) return;
  erase(range);
  std::size_t first = first_ending_after(range.start);
  std::size_t last = first;
  if (first > 0 && storage_[first - 1].range.end == range.start &&
      storage_[first - 1].attributes == attributes) {
    range.start = storage_[--first].range.start;
  }
  if (last < size_ && storage_[last].range.start == range.end &&
      storage_[last].attributes == attributes) {
    range.end = storage_[last++].range.end;
  }
  const Mapping merged{range, attributes};
  replace(first, last, {&merged, 1});
}

template <typename Change>
void AddressMap::change(Range range, Change change) {
  while (range.start < range.end) {
    const std::size_t index = first_ending_after(range.start);
    if (index == size_ || !storage_[index].range.overlaps(range)) return;
    Mapping piece = storage_[index];
    piece.range = {std::max(piece.range.start, range.start), std::min(piece.range.end, range.end)};
    change(piece.attributes);
    assign(piece.range, piece.attributes);
    range.start = piece.range.end;
  }
}

void AddressMap::protect(Range range, int protection) {
  change(range, [protection](Attributes& attributes) { attributes.protection = protection; });
}

void AddressMap::mark(Range range, std::uint8_t marks, bool is_set) {
  change(range, [=](Attributes& attributes) {
    if (attributes.shared)
      attributes.marks = is_set ? attributes.marks | marks : attributes.marks & ~marks;
  });
}

std::optional<Address> AddressMap::find_room(Range area, std::size_t size, std::size_t alignment,
                                             std::size_t margin) const {
  Address ceiling = area.end;
  const auto fit_above = [&](Address floor) -> std::optional<Address> {
    if (ceiling < floor || ceiling - floor < size) return std::nullopt;
    const Address place = align_down(ceiling - size, alignment);
    return place >= floor ? std::optional(place) : std::nullopt;
  };
  for (std::size_t i = std::min(first_ending_after(area.end + margin) + 1, size_); i-- > 0;) {
    const Mapping& mapping = storage_[i];
    const std::size_t distance = mapping.attributes.stubs ? 0 : margin;
    if (mapping.range.end + margin <= area.start) break;
    // A stub asks for no margin, but may hide a mapping further down that does.
    if (const auto place = fit_above(std::max(mapping.range.end + distance, area.start))) {
      const Range around{*place - std::min<Address>(*place, margin), *place};
      const auto is_stubs = [](const Mapping& other) { return other.attributes.stubs; };
      if (std::ranges::all_of(overlapping(around), is_stubs)) return place;
    }
    ceiling = std::min(ceiling, mapping.range.start - std::min(mapping.range.start, distance));
  }
  return fit_above(area.start);
}

}  // namespace interpose

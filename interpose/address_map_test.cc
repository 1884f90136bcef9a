#include "interpose/address_map.h"

#include <algorithm>
#include <catch2/catch.hpp>
#include <random>
#include <vector>

namespace interpose {
namespace {

constexpr std::size_t kPages = 64;
using Model = std::vector<std::optional<Attributes>>;

Range pages(std::size_t first, std::size_t last) { return {first * kPageSize, last * kPageSize}; }

bool agrees(const AddressMap& map, const Model& model) {
  for (std::size_t page = 0; page < kPages; ++page) {
    const Mapping* found = map.find(page * kPageSize);
    if ((found != nullptr ? std::optional(found->attributes) : std::nullopt) != model[page])
      return false;
  }
  std::optional<Mapping> last;
  std::ptrdiff_t tagged = 0;
  for (const Mapping mapping : map.all()) {
    if (last && last->range.end == mapping.range.start && last->attributes == mapping.attributes)
      return false;
    tagged += mapping.attributes.tag;
    last = mapping;
  }
  return tagged == std::ranges::distance(map.with_tags()) && map.has_tag(1) == (tagged != 0);
}

std::optional<Address> highest_room(const Model& model, std::size_t size, std::size_t margin) {
  for (std::size_t start = kPages - size + 1; start-- > 0;) {
    bool fits = true;
    for (std::size_t page = start - std::min(start, margin);
         page < std::min(start + size + margin, kPages); ++page) {
      const bool inside = page >= start && page < start + size;
      fits &= !model[page] || (!inside && model[page]->stubs);
    }
    if (fits) return start * kPageSize;
  }
  return std::nullopt;
}

TEST_CASE("the address map behaves like an array of pages") {
  const unsigned seed = GENERATE(range(0U, 50U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  std::vector<AddressMap::Node> storage(kPages + 2);
  std::array<std::uint32_t, 2> tag_counts{};
  AddressMap map(storage, tag_counts);
  Model model(kPages);
  for (int step = 0; step < 200; ++step) {
    const std::size_t first = random() % kPages;
    const std::size_t last = std::min(first + random() % 8, kPages);
    const Attributes attributes{.protection = static_cast<std::uint8_t>(random() % 3),
                                .stubs = random() % 3 == 0,
                                .tag = static_cast<std::uint16_t>(random() % 4 == 0)};
    const unsigned action = random() % 4;
    if (action == 0) map.assign(pages(first, last), attributes);
    if (action == 1) map.protect(pages(first, last), attributes.protection);
    if (action > 1) map.erase(pages(first, last));
    for (std::size_t page = first; page < last; ++page) {
      if (action == 0) model[page] = attributes;
      if (action == 1 && model[page]) model[page]->protection = attributes.protection;
      if (action > 1) model[page].reset();
    }
    REQUIRE(agrees(map, model));

    const std::size_t size = 1 + random() % 6;
    const std::size_t margin = random() % 4;
    REQUIRE(map.find_room(pages(0, kPages), size * kPageSize, kPageSize, margin * kPageSize) ==
            highest_room(model, size, margin));
  }
}

TEST_CASE("room is aligned and inside the area") {
  std::vector<AddressMap::Node> storage(4);
  AddressMap map(storage);
  map.assign(pages(30, 33), {});
  CHECK(map.find_room(pages(8, 35), 4 * kPageSize, 8 * kPageSize) == 24 * kPageSize);
  CHECK(!map.find_room(pages(25, 35), 4 * kPageSize, 8 * kPageSize));
}

}  // namespace
}  // namespace interpose

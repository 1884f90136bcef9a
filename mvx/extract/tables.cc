#include "mvx/extract/tables.h"

#include <algorithm>
#include <set>

namespace mvx::extract {

Tables::Tables(const Graph& graph) {
  constexpr Address kAlignment = 32;
  const std::deque<Image>& images = graph.program.images;
  const auto library = std::ranges::find(images, "libc.so.6", &Image::own_name);
  if (library == images.end()) return;
  const Address base = Graph::address_in(library - images.begin(), 0);
  std::set<Address> starts;
  const auto add = [&](Address address) {
    if (address - base < kImageSpan && address % kAlignment == 0) starts.insert(address);
  };
  for (const Node& node : graph.nodes) {
    if (node.use == Node::Use::kTakes) add(node.named);
  }
  for (const auto& [slot, pointer] : library->pointers) add(base + pointer.target);
  for (const Range section : library->constants) {
    const Address end = base + section.end;
    for (auto start = starts.lower_bound(base + section.start);
         start != starts.end() && *start < end;) {
      const Address first = *start++;
      unused_[first] = start != starts.end() ? std::min(*start, end) : end;
    }
  }
}

Tables::Ends::const_iterator Tables::find(Address address) const {
  const auto after = unused_.upper_bound(address);
  return after != unused_.begin() && address < std::prev(after)->second ? std::prev(after)
                                                                        : unused_.end();
}

std::optional<Range> Tables::use(Address address) {
  const auto table = find(address);
  if (table == unused_.end()) return std::nullopt;
  const Range range{table->first, table->second};
  unused_.erase(table);
  return range;
}

}  // namespace mvx::extract

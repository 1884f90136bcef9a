// Puts what the tap has read from several rings in the order in which it happened.
//
// Whatever caused an item was published before the item was, so the tap has read it by the next
// round at the latest. Each item is therefore held back for one round.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace mvx {

template <typename Item>
class Sequencer {
 public:
  void add(std::uint64_t time, Item item) {
    latest_ = std::max(latest_, time);
    items_.emplace_back(time, std::move(item));
  }

  // Visits, in order, the items that are due.
  template <typename Visit>
  void end_round(Visit visit) {
    if (!std::ranges::is_sorted(items_, {}, &Timed::first))
      std::ranges::stable_sort(items_, {}, &Timed::first);
    const auto end =
        std::ranges::upper_bound(items_, std::exchange(due_, latest_), {}, &Timed::first);
    for (auto item = items_.begin(); item != end; ++item) visit(item->second);
    items_.erase(items_.begin(), end);
  }

 private:
  using Timed = std::pair<std::uint64_t, Item>;

  std::vector<Timed> items_;
  std::uint64_t latest_ = 0;
  std::uint64_t due_ = 0;
};

}  // namespace mvx

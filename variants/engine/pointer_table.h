// A follower's own words for the leader's.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

namespace variants {

// A set-associative table that forgets its oldest entry, since nothing says when the kernel has.
class PointerTable {
 public:
  bool empty() const { return !used_; }

  const std::uint64_t* find(std::uint64_t leaders) const {
    if (empty()) return nullptr;
    const Set& set = sets_[index_of(leaders)];
    const auto* found =
        std::ranges::find(set.leaders.begin(), set.leaders.begin() + set.size(), leaders);
    return found != set.leaders.begin() + set.size() ? &set.own[found - set.leaders.begin()]
                                                     : nullptr;
  }

  void assign(std::uint64_t leaders, std::uint64_t own) {
    if (const std::uint64_t* known = find(leaders)) {
      *const_cast<std::uint64_t*>(known) = own;
      return;
    }
    Set& set = sets_[index_of(leaders)];
    const std::size_t way = set.added++ % kWays;
    set.leaders[way] = leaders;
    set.own[way] = own;
    used_ = true;
  }

  void clear() {
    for (Set& set : std::span(sets_).first(empty() ? 0 : sets_.size())) {
      if (set.added != 0) set.added = 0;  // Leaves the pages that were never used untouched.
    }
  }

 private:
  static constexpr std::size_t kWays = 31;
  static constexpr unsigned kSetBits = 12;

  struct Set {
    std::size_t added;
    std::array<std::uint64_t, kWays> leaders;
    std::array<std::uint64_t, kWays> own;

    std::size_t size() const { return std::min(added, kWays); }
  };

  static std::size_t index_of(std::uint64_t key) {
    return key * 0x9e3779b97f4a7c15 >> (64 - kSetBits);
  }

  bool used_ = false;
  std::array<Set, std::size_t{1} << kSetBits> sets_{};
};

}  // namespace variants

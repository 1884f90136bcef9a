// How often mvx itself has refused each call or request. The leader's threads count in shared
// memory, so a program that is refused again and again never waits for the coordinator.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace protocol {

class Refusals {
 public:
  // Stands for all kinds that have found no room.
  static constexpr std::uint32_t kOthers = UINT32_MAX;

  void add(std::uint32_t number, std::uint32_t selector) {
    const std::uint64_t key = ~(std::uint64_t{number} << 32 | selector);
    for (Entry& entry : entries_) {
      std::uint64_t found = entry.key;
      if (found == 0 && entry.key.compare_exchange_strong(found, key)) found = key;
      if (found != key) continue;
      ++entry.count;
      return;
    }
    ++others_;
  }

  // Calls `visit(number, selector, count)`, in the order of their first occurrences.
  void for_each(auto visit) const {
    for (const Entry& entry : entries_) {
      const std::uint64_t key = ~entry.key;
      if (entry.count != 0) visit(key >> 32, static_cast<std::uint32_t>(key), entry.count.load());
    }
    if (others_ != 0) visit(kOthers, 0, others_.load());
  }

 private:
  struct Entry {
    std::atomic<std::uint64_t> key;  // Inverted, since 0 is a call's number too.
    std::atomic<std::uint64_t> count;
  };

  std::array<Entry, 128> entries_{};
  std::atomic<std::uint64_t> others_;
};

}  // namespace protocol

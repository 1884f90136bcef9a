// Where a ring's bytes lie while its consumers are too far behind for the ring to hold them.
//
// Positions and frames are the same either way. Only the memory behind them differs: a stretch of
// positions lies either in the ring itself, or in the spill, which has fresh memory for each lap.
// Each side looks through one window of the ring's size, and has its Storage show the right memory.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

namespace ringbuf {

// What a side needs of whoever has mapped its window.
class Storage {
 public:
  // Shows the lap of the spill that starts at this position, or with none the ring itself.
  virtual void show(std::optional<std::uint64_t> lap) = 0;
  // Whether the producer may get ahead of its consumers by this much more.
  virtual bool may_spill(std::uint64_t /*bytes*/) { return false; }
  // Frees the spill's memory between two positions, which are multiples of a page.
  virtual bool free(std::uint64_t /*start*/, std::uint64_t /*end*/) { return false; }

 protected:
  ~Storage() = default;
};

// The positions at which the producer has switched to the spill, and back.
//
// It switches back only once all consumers have come to the switch before. So no consumer has more
// than two switches ahead of it, and a few entries are enough.
class Spill {
 public:
  struct Stretch {
    bool is_spilled;
    std::uint64_t end;
  };

  void reset();
  // For the producer, before it publishes anything from `position` on.
  void switch_at(std::uint64_t position);

  bool has_been_used() const { return count_.load(std::memory_order_relaxed) != 0; }
  bool is_in_use() const { return count_.load(std::memory_order_relaxed) % 2 != 0; }
  std::uint64_t last_switch() const;
  // For a consumer that has seen the frame at `position` published.
  Stretch stretch_at(std::uint64_t position) const;

  // How many bytes lie between what has been freed and the end of what has been spilled.
  std::uint64_t size(std::uint64_t published) const;
  // Frees what lies before `read`, which all consumers have come to. Anyone may do so at any time.
  // `is_final` says that the producer will write no more.
  void free_up_to(std::uint64_t read, bool is_final, Storage& storage);

 private:
  std::atomic<std::uint32_t> count_;
  std::array<std::atomic<std::uint64_t>, 4> switches_;
  std::atomic<std::uint64_t> freed_;
};

}  // namespace ringbuf

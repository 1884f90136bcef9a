#include "ringbuf/spill.h"

#include <algorithm>

namespace ringbuf {
namespace {

constexpr std::uint64_t kPageMask = 4095;

}  // namespace

void Spill::reset() {
  count_ = 0;
  freed_ = 0;
}

void Spill::switch_at(std::uint64_t position) {
  const std::uint32_t count = count_.load(std::memory_order_relaxed);
  // The first stretch begins the accounts, unless an earlier one has yet to be freed.
  if (count % 2 == 0 && freed_ >= last_switch()) freed_ = position & ~kPageMask;
  switches_[count % switches_.size()].store(position, std::memory_order_relaxed);
  // Pairs with the acquires below, which then see the position.
  count_.store(count + 1, std::memory_order_release);
}

std::uint64_t Spill::last_switch() const {
  const std::uint32_t count = count_.load(std::memory_order_acquire);
  return count == 0 ? 0 : switches_[(count - 1) % switches_.size()].load();
}

Spill::Stretch Spill::stretch_at(std::uint64_t position) const {
  std::uint32_t count = count_.load(std::memory_order_acquire);
  std::uint64_t end = UINT64_MAX;
  for (int ahead = 0; ahead < 2 && count != 0; ++ahead, --count) {
    const std::uint64_t at = switches_[(count - 1) % switches_.size()];
    if (at <= position) break;
    end = at;
  }
  return {count % 2 != 0, end};
}

std::uint64_t Spill::size(std::uint64_t published) const {
  const std::uint64_t end = is_in_use() ? published : last_switch();
  return end - std::min<std::uint64_t>(end, freed_);
}

void Spill::free_up_to(std::uint64_t read, bool is_final, Storage& storage) {
  const std::uint32_t count = count_.load(std::memory_order_acquire);
  if (count == 0) return;
  const std::uint64_t last = switches_[(count - 1) % switches_.size()];
  // The last page of a stretch is free too, since the next one begins most of a lap later.
  const bool is_over = count % 2 == 0 && read >= last;
  const std::uint64_t end = (is_over    ? last + kPageMask
                             : is_final ? read + kPageMask
                                        : read) &
                            ~kPageMask;
  // The count moves only once the memory is free, so nothing is lost if the caller is killed.
  if (std::uint64_t start = freed_; start < end && count == count_ && storage.free(start, end))
    freed_.compare_exchange_strong(start, end);
}

}  // namespace ringbuf

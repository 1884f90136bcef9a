#include "variants/state/buffer.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>

#include "interpose/lock.h"
#include "variants/state/vocabulary.h"

namespace variants {
namespace {

constexpr std::size_t kSmallest = 64 * kKiB;
// One that is larger is given back when it is empty.
constexpr std::size_t kLargestKept = kMiB;

constinit std::array<interpose::AddressMap::Node, 8192> storage{};
constinit interpose::AddressMap heap(storage);
// In a handover, threads free their buffers all at once.
constinit interpose::Lock heap_lock;

}  // namespace

std::span<std::byte> allocate_pages(std::size_t size) {
  heap_lock.lock();
  const auto place = heap.find_room(interpose::heap_range(), size, kPageSize);
  if (!place || !heap.has_room() ||
      failed(interpose::map_own_memory(*place, size, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE))) {
    fail("no memory for the monitor");
  }
  heap.assign({*place, *place + size}, {});
  heap_lock.unlock();
  return {reinterpret_cast<std::byte*>(*place), size};
}

void free_pages(std::span<std::byte> pages) {
  if (pages.empty()) return;
  sys(SYS_munmap, pages.data(), pages.size());
  heap_lock.lock();
  if (heap.has_room()) heap.erase(interpose::pages_of(address_of(pages.data()), pages.size()));
  heap_lock.unlock();
}

std::byte* Buffer::extend(std::size_t count) {
  if (end_ + count > memory_.size()) {
    const std::size_t kept = size();
    const std::size_t wanted = align_up(std::max(2 * (kept + count), kSmallest));
    const std::span target = wanted > memory_.size() ? allocate_pages(wanted) : memory_;
    __builtin_memmove(target.data(), data(), kept);
    if (target.data() != memory_.data()) free();
    memory_ = target;
    start_ = 0;
    end_ = kept;
  }
  end_ += count;
  return memory_.data() + end_ - count;
}

void Buffer::append(std::span<const std::byte> bytes) {
  __builtin_memcpy(extend(bytes.size()), bytes.data(), bytes.size());
}

void Buffer::drop_front(std::size_t count) {
  start_ += count;
  if (!empty()) return;
  start_ = end_ = 0;
  if (memory_.size() > kLargestKept) free();
}

void Buffer::free() {
  free_pages(memory_);
  *this = {};
}

}  // namespace variants

#include "mvx/recording/kept_bytes.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "mvx/recording/format.h"

namespace mvx::recording {

KeptBytes::KeptBytes(KeptBytes&& other) noexcept
    : start_(std::exchange(other.start_, nullptr)),
      next_(std::exchange(other.next_, 0)),
      filled_(std::exchange(other.filled_, 0)) {}

KeptBytes::~KeptBytes() {
  if (start_ != nullptr) munmap(start_, kCapacity);
}

bool KeptBytes::reserve() {
  if (start_ != nullptr) return true;
  void* start = mmap(nullptr, kCapacity, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return false;
  // It holds what the program has read and sent, which is not for a child or a core dump.
  for (const int advice : {MADV_DONTFORK, MADV_DONTDUMP}) madvise(start, kCapacity, advice);
  start_ = static_cast<char*>(start);
  return true;
}

void KeptBytes::keep(std::string_view bytes) {
  const std::size_t place = place_for(bytes.size());
  bytes.copy(start_ + place, bytes.size());
  next_ = (place + bytes.size() + kKeptAlignment - 1) / kKeptAlignment * kKeptAlignment;
  filled_ = std::max(filled_, next_);
}

}  // namespace mvx::recording

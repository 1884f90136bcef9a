// One ring's data, mapped in the coordinator.
#pragma once

#include <sys/mman.h>

#include <span>

#include "mvx/base/error.h"
#include "variants/protocol/arena.h"

namespace mvx {

class RingMapping {
 public:
  RingMapping(int file, std::uint64_t offset) { map(file, offset); }
  RingMapping(const RingMapping&) = delete;
  RingMapping& operator=(const RingMapping&) = delete;
  ~RingMapping() { munmap(start_, protocol::kMaxRingSize); }

  // Shows another part of the file, at the same address.
  void map(int file, std::uint64_t offset) {
    void* start =
        mmap(start_, protocol::kMaxRingSize, PROT_READ | PROT_WRITE,
             MAP_SHARED | (start_ != nullptr ? MAP_FIXED : 0), file, static_cast<off_t>(offset));
    if (start == MAP_FAILED) throw_errno("cannot map a thread's ring");
    start_ = start;
    madvise(start_, protocol::kMaxRingSize, MADV_DONTDUMP);
  }

  std::span<std::byte> bytes() const {
    return {static_cast<std::byte*>(start_), protocol::kMaxRingSize};
  }

 private:
  void* start_ = nullptr;
};

}  // namespace mvx

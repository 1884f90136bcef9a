// One ring's data, mapped in the coordinator.
#pragma once

#include <sys/mman.h>

#include <span>

#include "mvx/base/error.h"
#include "variants/protocol/arena.h"

namespace mvx {

class RingMapping {
 public:
  RingMapping(int file, std::uint32_t ring)
      : start_(mmap(nullptr, protocol::kMaxRingSize, PROT_READ | PROT_WRITE, MAP_SHARED, file,
                    static_cast<off_t>(protocol::Geometry::ring_offset(ring)))) {
    if (start_ == MAP_FAILED) throw_errno("cannot map a thread's ring");
    madvise(start_, protocol::kMaxRingSize, MADV_DONTDUMP);
  }
  RingMapping(const RingMapping&) = delete;
  RingMapping& operator=(const RingMapping&) = delete;
  ~RingMapping() { munmap(start_, protocol::kMaxRingSize); }

  std::span<std::byte> bytes() const {
    return {static_cast<std::byte*>(start_), protocol::kMaxRingSize};
  }

 private:
  void* start_;
};

}  // namespace mvx

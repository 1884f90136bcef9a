#include "variants/variant.h"

#include <sys/mman.h>

#include <algorithm>

#include "interpose/address_space.h"
#include "interpose/handler.h"

namespace variants {

static_assert(protocol::kWindowSize == interpose::kWindowSize);

void Variant::join(unsigned id, protocol::Geometry geometry, int arena_descriptor) {
  using interpose::sys;
  id_ = id;
  const Address base = interpose::reserve_monitor_range(geometry.control_size());
  if (interpose::failed(sys(SYS_mmap, base, geometry.control_size(), PROT_READ,
                            MAP_SHARED | MAP_FIXED_NOREPLACE, arena_descriptor, 0))) {
    interpose::fail("cannot map the run's shared memory");
  }
  arena_ = {reinterpret_cast<void*>(base), geometry};
  leads_ = run().leader == id_;
  const std::size_t start = leads_ ? 0 : geometry.area_offset(id_);
  const std::size_t end = leads_ ? geometry.control_size() : geometry.area_offset(id_ + 1);
  sys(SYS_mprotect, base + start, end - start, PROT_READ | PROT_WRITE);
  // A core dump would fill in the sparse file.
  sys(SYS_madvise, base, geometry.control_size(), MADV_DONTDUMP);

  window_ = run().windows[id_];
  leader_window_ = run().windows[run().leader];
  layouts_differ_ = std::ranges::count(std::span(run().windows).first(geometry.variant_count),
                                       window_) != geometry.variant_count;
}

}  // namespace variants

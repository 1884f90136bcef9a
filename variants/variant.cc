#include "variants/variant.h"

#include <sys/mman.h>

#include <algorithm>

#include "interpose/address_space.h"
#include "interpose/handler.h"

namespace variants {

static_assert(protocol::kWindowSize == interpose::kWindowSize);

void Variant::join(unsigned id, protocol::Geometry geometry, int arena_descriptor,
                   int areas_descriptor) {
  using interpose::sys;
  id_ = id;
  const Address base = interpose::reserve_monitor_range(geometry.control_size());
  const interpose::Range areas{geometry.area_offset(1),
                               geometry.area_offset(geometry.variant_count)};
  if (interpose::failed(sys(SYS_mmap, base, geometry.control_size(), PROT_READ,
                            MAP_SHARED | MAP_FIXED_NOREPLACE, arena_descriptor, 0)) ||
      (areas.size() != 0 &&
       interpose::failed(sys(SYS_mmap, base + areas.start, areas.size(), PROT_READ,
                             MAP_SHARED | MAP_FIXED, areas_descriptor, 0)))) {
    interpose::fail("cannot map the run's shared memory");
  }
  arena_ = {reinterpret_cast<void*>(base), geometry};
  protect_arena();
  take_role();
  // A core dump would fill in the sparse file.
  sys(SYS_madvise, base, geometry.control_size(), MADV_DONTDUMP);

  window_ = run().windows[id_];
}

void Variant::protect_arena() const {
  const protocol::Geometry geometry = arena_.geometry();
  const Address base = interpose::address_of(&run());
  if (run().leader == id_) {
    interpose::sys(SYS_mprotect, base, geometry.control_size(), PROT_READ | PROT_WRITE);
    return;
  }
  // Other threads may be writing to its own area meanwhile.
  const Address start = base + geometry.area_offset(id_);
  const Address end = base + geometry.area_offset(id_ + 1);
  interpose::sys(SYS_mprotect, start, end - start, PROT_READ | PROT_WRITE);
  if (!leads_) return;
  interpose::sys(SYS_mprotect, base, start - base, PROT_READ);
  interpose::sys(SYS_mprotect, end, base + geometry.control_size() - end, PROT_READ);
}

void Variant::take_role() {
  leads_ = run().leader == id_;
  leader_window_ = run().windows[run().leader];
}

}  // namespace variants

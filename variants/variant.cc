#include "variants/variant.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>

#include "interpose/address_space.h"
#include "interpose/handler.h"
#include "variants/channel.h"

namespace variants {

using interpose::failed;
using interpose::sys;

static_assert(protocol::kWindowSize == interpose::kWindowSize);

namespace {

// No descriptor is kept, and a mapping cannot be stretched beyond its own file.
void map_parts(const Answer& answer, Address base, protocol::Geometry geometry) {
  for (unsigned i = 0; i < geometry.part_count(); ++i) {
    const interpose::ScopedDescriptor file(answer.take());
    const auto [offset, size] = geometry.part(i);
    const bool is_writable = (sys(SYS_fcntl, file.get(), F_GETFL) & O_ACCMODE) == O_RDWR;
    if (failed(sys(SYS_mmap, base + offset, size, PROT_READ | (is_writable ? PROT_WRITE : 0),
                   MAP_SHARED | MAP_FIXED, file.get(), 0)))
      interpose::fail("cannot map the run's shared memory");
  }
  // A core dump would fill in the sparse files.
  sys(SYS_madvise, base, geometry.control_size(), MADV_DONTDUMP);
}

}  // namespace

void Variant::join(unsigned id, protocol::Geometry geometry, int answer) {
  id_ = id;
  const Address base = interpose::reserve_monitor_range(geometry.control_size());
  if (answer >= 0) {
    map_parts(Answer(answer), base, geometry);
  } else {
    map_parts(Answer({.topic = protocol::Topic::kFetchArena, .variant = id}), base, geometry);
  }
  arena_ = {reinterpret_cast<void*>(base), geometry};
  take_role();
  window_ = run().windows[id_];
}

void Variant::map_arena_anew() const {
  const Answer answer({.topic = protocol::Topic::kFetchArena, .variant = id_, .index = 1});
  map_parts(answer, interpose::address_of(&run()), arena_.geometry());
  const int rings = answer.take();
  if (rings < 0) interpose::fail("cannot get the leader's files");
  interpose::current_thread().process->hidden.hide(interpose::Hidden::kRings, rings);
}

void Variant::take_role() {
  leads_ = run().leader == id_;
  leader_window_ = run().windows[run().leader];
}

}  // namespace variants

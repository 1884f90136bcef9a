#include "variants/state/shared_memory.h"

#include <fcntl.h>
#include <linux/falloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <span>

#include "interpose/traps.h"
#include "variants/protocol/messages.h"
#include "variants/state/channel.h"
#include "variants/state/payload_cache.h"
#include "variants/state/virtual_pids.h"

namespace variants {

namespace {

// No descriptor is kept, and a mapping cannot be stretched beyond its own file.
void map_parts(const Answer& answer, Address base, protocol::Geometry geometry) {
  for (unsigned i = 0; i < geometry.part_count(); ++i) {
    const ScopedDescriptor file(answer.take());
    const auto [offset, size] = geometry.part(i);
    const bool is_writable = (sys(SYS_fcntl, file.get(), F_GETFL) & O_ACCMODE) == O_RDWR;
    if (failed(sys(SYS_mmap, base + offset, size, PROT_READ | (is_writable ? PROT_WRITE : 0),
                   MAP_SHARED | MAP_FIXED, file.get(), 0)))
      fail("cannot map the run's shared memory");
  }
  // A core dump would fill in the sparse files.
  sys(SYS_madvise, base, geometry.control_size(), MADV_DONTDUMP);
}

int fetch_rings(const Replica& replica, std::uint32_t slot) {
  Message request = make_message(replica, Topic::kFetchRings);
  request.slot = slot;
  return Answer(request).take();
}

// The memory behind a thread's window on its ring.
class RingStorage final : public ringbuf::Storage {
 public:
  constexpr RingStorage() = default;
  RingStorage(const Replica& replica, std::size_t size)
      : replica_(&replica), size_(size), place_(the_variant.arena().place_of(replica.ring)) {}

  void show(std::optional<std::uint64_t> lap) override {
    const bool is_live = replica_->ring == replica_->slot();
    const long data = interpose::map_own_memory(
        replica_->thread.attachment(), size_,
        replica_->follows() ? PROT_READ : PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
        is_live ? file_of_rings(*replica_) : replica_->hidden()[Hidden::kReplayRings],
        place_.offset_of(lap));
    if (failed(data)) fail("cannot map a thread's ring");
    // It holds what the program has read and sent, which is not for a child or a core dump.
    for (const int advice : {MADV_DONTFORK, MADV_DONTDUMP}) sys(SYS_madvise, data, size_, advice);
  }

  // A lone leader's threads take no turns, so another could move the file's descriptor meanwhile.
  bool may_spill(std::uint64_t bytes) override {
    return replica_->records() &&
           the_variant.arena().backlog_size() + bytes <= the_variant.run().lag_allowance;
  }

  bool free(std::uint64_t start, std::uint64_t end) override {
    return replica_->records() && !failed(sys(SYS_fallocate, file_of_rings(*replica_),
                                              FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                              place_.offset_of(start), end - start));
  }

 private:
  const Replica* replica_ = nullptr;
  std::size_t size_ = 0;
  protocol::RingPlace place_;
};
MVX_PER_THREAD PerThread<RingStorage> storages;

}  // namespace

void join_run(unsigned variant, protocol::Geometry geometry, int answer) {
  const Address base = interpose::reserve_monitor_range(geometry.control_size());
  the_variant.join(variant, {reinterpret_cast<void*>(base), geometry});
  map_parts(
      answer >= 0 ? Answer(answer) : Answer({.topic = Topic::kFetchArena, .variant = variant}),
      base, geometry);
  the_variant.take_role();
  if (settings().fatal_calls.any()) interpose::may_call = is_not_fatal;
}

// No thread is running the program's code.
void close_arena_to_program() {
  const protocol::Geometry geometry = the_variant.arena().geometry();
  for (unsigned i = 0; i < geometry.part_count(); ++i) {
    const auto [offset, size] = geometry.part(i);
    const Range pages = interpose::pages_of(address_of(&the_variant.run()) + offset, size);
    if (failed(try_key(pages, PROT_READ | PROT_WRITE, interpose::Key::kMonitor)))
      set_key(pages, PROT_READ, interpose::Key::kMonitor);
  }
}

void map_arena_anew(const Replica& replica) {
  const Answer answer({.topic = Topic::kFetchArena, .variant = the_variant.id(), .index = 1});
  map_parts(answer, address_of(&the_variant.run()), the_variant.arena().geometry());
  if (is_isolated) close_arena_to_program();
  const int rings = answer.take();
  if (rings < 0) fail("cannot get the leader's files");
  replica.hidden().hide(Hidden::kRings, rings);
}

void open_ring(Replica& replica) {
  protocol::VariantSlot& counters = replica.counters();
  if (counters.is_replayed)
    replica.ring = the_variant.arena().geometry().replay_ring(replica.slot());
  counters.real_tid = replica.thread.real_tid;
  if (!replica.alone() || settings().tools.tracing.is_on) map_ring(replica);
  if (replica.alone()) return;
  replica.thread.tick_count = &counters.ticks;
  interpose::start_ticks(replica.thread, protocol::kTickPeriod);
}

[[gnu::noinline]] void map_ring(Replica& replica) {
  const protocol::Arena& arena = the_variant.arena();
  protocol::RingSlot& ring = replica.ring_slot();
  const bool is_live = replica.ring == replica.slot();
  // Any of the leader's processes could have written this.
  const std::size_t size = std::clamp<std::size_t>(std::bit_floor(ring.ring_size),
                                                   ringbuf::kMinCapacity, protocol::kMaxRingSize);
  RingStorage& storage = storages.of(replica) = {replica, size};
  storage.show(std::nullopt);
  const std::span bytes(reinterpret_cast<std::byte*>(replica.thread.attachment()), size);
  if (replica.follows()) {
    return replica.reader.ring().attach(ring.head, bytes,
                                        is_live ? arena.run().followers : arena.run().replayers,
                                        replica.counters().cursor, &storage);
  }
  restart_cache(replica);
  ringbuf::Producer::Cursors cursors{};
  for (unsigned i = 0; i < arena.geometry().area_count(); ++i)
    cursors[i] = &arena.slot(i, replica.slot()).cursor;
  replica.writer.attach(ring.head, bytes, arena.run().followers, cursors, &storage);
}

int make_rings_for_child(const Replica& parent, std::uint32_t slot) {
  const bool needs_rings = parent.records() || settings().tools.tracing.is_on;
  return needs_rings ? fetch_rings(parent, slot) : -1;
}

void leave_parents_rings(const Replica& child, int made) {
  interpose::HiddenDescriptors& hidden = child.hidden();

  if (child.follows()) {
    hidden.hide(Hidden::kRings,
                child.counters().is_replayed ? -1 : fetch_rings(child, child.slot()));
  } else if (made >= 0 || (child.alone() && !settings().tools.tracing.is_on)) {
    hidden.hide(Hidden::kRings, made);
  }
}

int file_of_rings(const Replica& replica) {
  interpose::HiddenDescriptors& hidden = replica.hidden();
  if (hidden[Hidden::kRings] >= 0) return hidden[Hidden::kRings];
  // The process has been made from the recording, and has just caught up.
  interpose::the_lock.lock();
  if (hidden[Hidden::kRings] < 0) hidden.hide(Hidden::kRings, fetch_rings(replica, replica.slot()));
  interpose::the_lock.unlock();
  return hidden[Hidden::kRings];
}

void make_own_rings(const Replica& replica) {
  replica.hidden().hide(Hidden::kRings, fetch_rings(replica, replica.process->slot));
  for_each_sibling(replica, [&](const Replica& sibling) {
    if (sibling.counters().real_pid == coordinators_pid_of(replica))
      sibling.ring_slot().ring_file = replica.process_slot().ring_file.load();
  });
}

}  // namespace variants

#include "variants/replica.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <new>

#include "interpose/handler.h"
#include "interpose/traps.h"
#include "variants/agreement.h"
#include "variants/calls/exit.h"
#include "variants/domain.h"
#include "variants/failover/keeper.h"
#include "variants/failover/parking.h"
#include "variants/mapped_stores.h"
#include "variants/privileges.h"

namespace variants {

using interpose::failed;
using interpose::sys;

static_assert(sizeof(Replica) <= sizeof(Thread::handler_state));

namespace {

// The more threads there are, the longer each takes to get a batch that is worth waking for.
ringbuf::Nanoseconds nap_length() {
  return ringbuf::kNap * std::clamp(the_variant.arena().slots_used() / 32, 1U, 32U);
}

bool is_loose() { return (the_variant.run().loose >> the_variant.id() & 1) != 0; }

bool is_plain_run() {
  const protocol::Run& run = the_variant.run();
  return !run.keeps_books && !run.relaxed && run.lockstep == protocol::Lockstep::kOff &&
         !run.tools.has_more_than_flow();
}

}  // namespace

Replica::Replica(Thread& owner, Role role, std::uint32_t slot, ReplicaProcess* shared)
    : thread(owner),
      process(shared != nullptr ? shared : &own_process_),
      has_shortcuts(is_plain_run()),
      has_flow_policy(the_variant.run().tools.flow.mode != protocol::FlowSettings::Mode::kOff),
      role_(role),
      loose_(is_loose()),
      slot_(slot),
      ring_(slot),
      counters_(&the_variant.arena().slot(the_variant.id(), slot)) {
  own_process_.slot = slot;
  own_process_.first = this;
  own_process_.handovers_seen = the_variant.run().handover.completed.load();
}

Replica& Replica::create(Thread& thread, Role role, std::uint32_t slot, ReplicaProcess* process) {
  thread.prompt = role == Role::kAlone;
  return *new (thread.handler_state) Replica(thread, role, slot, process);
}

void Replica::open_ring() {
  if (counters_->is_replayed) ring_ = the_variant.arena().geometry().replay_ring(slot_);
  counters_->real_tid = thread.real_tid;
  if (!alone() || the_variant.run().tools.tracing.is_on) map_ring();
  if (alone()) return;
  thread.tick_count = &counters_->ticks;
  interpose::start_ticks(thread, protocol::kTickPeriod);
}

void Replica::take_role() {
  role_ = the_variant.run().leader == the_variant.id() ? Role::kLeader : Role::kFollower;
  loose_ = is_loose();
  current_ = nullptr;
  replay = {};
  backlog.free();
  backlog.phase = 0;
  owed = {};
  map_ring();
}

bool Replica::pop_end() {
  const std::uint16_t detail = next().detail;
  if (replay.empty()) unfinished.number = protocol::kNoCall.number;
  if ((detail & protocol::kCounted) != 0) counters_->progress.add(1);
  pop();
  return (detail & protocol::kEndsTurn) != 0;
}

[[gnu::noinline]] void Replica::map_ring() {
  const protocol::Arena& arena = the_variant.arena();
  protocol::RingSlot& ring = ring_slot();
  // Any of the leader's processes could have written this.
  const std::size_t size = std::clamp<std::size_t>(std::bit_floor(ring.ring_size),
                                                   ringbuf::kMinCapacity, protocol::kMaxRingSize);
  const long data = sys(SYS_mmap, thread.attachment(), size,
                        follows() ? PROT_READ : PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                        ring_ == slot_ ? file_of_rings(*this)
                                       : thread.process->hidden[interpose::Hidden::kReplayRings],
                        protocol::Geometry::ring_offset(ring_));
  if (failed(data)) interpose::fail("cannot map a thread's ring");
  // It holds what the program has read and sent, which is not for a child or a core dump.
  for (const int advice : {MADV_DONTFORK, MADV_DONTDUMP}) sys(SYS_madvise, data, size, advice);
  const std::span bytes(reinterpret_cast<std::byte*>(data), size);
  if (follows()) {
    consumer_.attach(ring.head, bytes,
                     ring_ == slot_ ? arena.run().followers : arena.run().replayers,
                     counters_->cursor);
  } else {
    ringbuf::Producer::Cursors cursors{};
    for (unsigned i = 0; i < arena.geometry().area_count(); ++i) {
      cursors[i] = &arena.slot(i, slot_).cursor;
    }
    producer_.attach(ring.head, bytes, arena.run().followers, cursors);
  }
}

[[gnu::noinline]] void Replica::go_alone() {
  stop_watching_mappings();
  yield_turn(*this);
  interpose::stop_ticks(thread);
  end_keeper(*this);
  role_ = Role::kAlone;
  thread.prompt = true;
}

// The leader's thread may be waiting for another, and that one for its follower.
[[gnu::noinline]] void Replica::stop_putting_off_if_dry() {
  constexpr int kLongestWait = 100;  // Milliseconds.
  for (int waited = 0; peek() == nullptr; ++waited) {
    const ringbuf::Head& head = ring_slot().head;
    const bool is_held_up = the_variant.run().lockstep != protocol::Lockstep::kOff && waited != 0;
    if (waited == kLongestWait || is_held_up || head.closed() || head.paused())
      return backlog.turns.carry_out(*this);
    ringbuf::futex_wait(&head.position, static_cast<std::uint32_t>(head.published()),
                        ringbuf::kMillisecond);
  }
}

[[gnu::noinline]] const Frame* Replica::wait_for_leader() {
  if (the_variant.run().lockstep == protocol::Lockstep::kOff) return consumer_.wait(nap_length());
  const bool is_prompt = poll_briefly([this] { return consumer_.peek() != nullptr; });
  if (!is_prompt) counters_->may_nap = true;
  const Frame* frame = consumer_.wait(nap_length());
  counters_->may_nap.store(false, std::memory_order_relaxed);
  return frame;
}

const Frame* Replica::peek() {
  for (;;) {
    const Frame* frame = consumer_.peek();
    if (frame != nullptr) [[likely]] {
      if (frame->tag != static_cast<std::uint16_t>(Tag::kNote)) return frame;
      consumer_.pop();
    } else if (ring_ == slot_ || !ring_slot().head.paused()) {
      return nullptr;
    } else if (consumer_.peek() == nullptr) {
      // It has caught up. The live ring goes on from the same position.
      ring_ = slot_;
      map_ring();
      counters_->is_replayed = false;
    }
  }
}

[[gnu::noinline, gnu::flatten]] const Frame& Replica::await_frame() {
  for (;;) {
    if (!backlog.turns.empty()) [[unlikely]] {
      stop_putting_off_if_dry();
    }
    const Frame* frame = peek();
    if (frame == nullptr) {
      if (wait_for_leader() != nullptr) continue;
      if (consumer_.finished()) apart<follow_leader_out>(*this);
      if (ring_ == slot_) apart<park>(*this);
      continue;
    }
    if (frame->tag == static_cast<std::uint16_t>(Tag::kYield)) {
      backlog.turns.add(*this, {.sequence = backlog.last_reached});
    } else if (frame->tag == static_cast<std::uint16_t>(Tag::kTurn)) {
      backlog.turns.add(*this, {protocol::Domain{frame->detail}, body_of<protocol::Ticket>(*frame),
                                backlog.last_reached});
    } else if (frame->tag == static_cast<std::uint16_t>(Tag::kStores)) {
      apart<note_leaders_stores>(*this, body_of<protocol::PageStores>(*frame));
    } else if (frame->tag == static_cast<std::uint16_t>(Tag::kView)) {
      leaders_view = body_of<std::uint64_t>(*frame);
    } else {
      return *frame;
    }
    consumer_.pop();
  }
}

std::span<std::byte> Replica::map_scratch() const {
  const long start =
      sys(SYS_mmap, thread.attachment() + protocol::kMaxRingSize, kScratchSize,
          PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
  if (failed(start)) interpose::fail("no memory for the monitor");
  return {reinterpret_cast<std::byte*>(start), kScratchSize};
}

void Replica::drop_scratch() const {
  sys(SYS_munmap, thread.attachment() + protocol::kMaxRingSize, kScratchSize);
}

}  // namespace variants

#include "variants/engine/reading.h"

#include <algorithm>

#include "variants/engine/stages.h"
#include "variants/engine/thread_end.h"
#include "variants/order/lookahead.h"
#include "variants/order/turn.h"
#include "variants/state/payload_cache.h"
#include "variants/state/shared_memory.h"

namespace variants {

namespace {

// The more threads there are, the longer each takes to get a batch that is worth waking for.
Nanoseconds nap_length() {
  return ringbuf::kNap * std::clamp(the_variant.arena().slots_used() / 32, 1U, 32U);
}

// The leader's thread may be waiting for another, and that one for its follower, which needs the
// turn that this thread has not passed on.
[[gnu::noinline]] void stop_deferring_turns_if_dry(Replica& replica) {
  constexpr int kLongestWait = 100;  // Milliseconds.
  for (int waited = 0; peek_frame(replica) == nullptr; ++waited) {
    const ringbuf::Head& head = replica.ring_slot().head;
    const bool is_held_up = settings().lockstep != protocol::Lockstep::kOff && waited != 0;
    if (waited == kLongestWait || is_held_up || head.closed() || head.paused())
      return make_deferred_turns(replica);
    ringbuf::futex_wait(&head.position, static_cast<std::uint32_t>(head.published()), kMillisecond);
  }
}

// Returns false if the ring is drained, and closed or paused.
bool wait_for_frame(Replica& replica) {
  ringbuf::Consumer& ring = replica.reader.ring();
  const bool is_lockstep = settings().lockstep != protocol::Lockstep::kOff;
  if (is_lockstep && !poll_briefly([&] { return ring.peek() != nullptr; }))
    replica.counters().may_nap = true;
  const bool has_frame = ring.wait(nap_length()) != nullptr;
  if (is_lockstep) replica.counters().may_nap.store(false, std::memory_order_relaxed);
  return has_frame;
}

// A second ring is paused for a handover too, but then the variant still reads the recording.
bool is_sent_to_live_ring(const Replica& replica) {
  return replica.ring != replica.slot() && replica.ring_slot().head.paused() &&
         !the_variant.reads_recording();
}

// Returns false if the leader's thread is gone.
[[gnu::noinline]] bool wait_for_leader(Replica& replica) {
  if (wait_for_frame(replica)) return true;
  if (replica.reader.ring().finished()) return false;
  if (!is_sent_to_live_ring(replica)) run_hooks(stage::Waiting{}, replica);
  return true;
}

// After a Yield: takes the next ticket as well if no other thread has had the turn in between.
bool keep_turn(Replica& replica) {
  const Frame* frame = replica.reader.peek_ring();
  TurnState& turn = turn_state(replica);
  if (replica.is_crossbuild() || frame == nullptr || !frame->is<frames::Turn>() ||
      protocol::Domain{frame->detail} != turn.held || frame->as<frames::Turn>() != turn.ticket + 1)
    return false;
  ++turn.ticket;
  replica.reader.pop();
  return true;
}

}  // namespace

[[gnu::flatten]] const Frame* await_frame_or_end(Replica& replica) {
  for (Lookahead& lookahead = Lookahead::of(replica);;) {
    if (unlikely(lookahead.has_deferred_turns())) stop_deferring_turns_if_dry(replica);
    const Frame* frame = peek_frame(replica);
    if (frame == nullptr) {
      if (!wait_for_leader(replica)) return nullptr;
    } else if (frame->is<frames::Yield>()) {
      replica.reader.pop();
      if (!keep_turn(replica)) lookahead.change_turn(replica);
    } else if (frame->is<frames::Turn>()) {
      lookahead.change_turn(replica, protocol::Domain{frame->detail}, frame->as<frames::Turn>());
      replica.reader.pop();
    } else if (frame->is<frames::Stores, frames::View, frames::Point, frames::Digests, frames::Fill,
                         frames::Access, frames::Trap>()) {
      run_hooks(stage::Passing{*frame}, replica);
      replica.reader.pop();
    } else if (frame->is<frames::Cached>()) {
      out_of_line<expand_cached>(replica, *frame);
      if (replica.reader.is_rereading()) return &replica.reader.upcoming();
    } else {
      return frame;
    }
  }
}

[[gnu::flatten]] const Frame& await_frame(Replica& replica) {
  const Frame* frame = await_frame_or_end(replica);
  if (frame == nullptr) follow_leader_out(replica);
  return *frame;
}

const Frame* peek_frame(Replica& replica) {
  for (;;) {
    if (const Frame* frame = replica.reader.peek_ring()) [[likely]] {
      if (!frame->is<frames::Note>()) return frame;
      replica.reader.ring().pop();
    } else if (!is_sent_to_live_ring(replica)) {
      return nullptr;
    } else if (replica.reader.peek_ring() == nullptr) {
      // It has caught up with a recording. The live ring goes on from the same position.
      replica.ring = replica.slot();
      map_ring(replica);
      replica.counters().is_replayed = false;
    }
  }
}

const Frame* peek_record(Replica& replica) {
  for (;; replica.reader.pop()) {
    const Frame* frame = peek_frame(replica);
    if (frame == nullptr || !frame->is<frames::Point, frames::Digests, frames::Fill>())
      return frame;
    run_hooks(stage::Passing{*frame}, replica);
  }
}

void await_record(Replica& replica) {
  while (peek_record(replica) == nullptr) {
    if (!wait_for_frame(replica) &&
        (!is_sent_to_live_ring(replica) || replica.reader.ring().finished()))
      return;
  }
}

[[gnu::flatten]] bool pop_end(Replica& replica) {
  const std::uint16_t detail = next_frame(replica).detail;
  replica.reader.end_record();
  if (likely((detail & protocol::kCounted) != 0)) replica.counters().progress.add(1);
  replica.reader.pop(true);
  return (detail & protocol::kEndsTurn) != 0;
}

}  // namespace variants

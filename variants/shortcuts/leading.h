// The leader's shortcut. Once the real call is made it cannot turn back, so it then leaves what it
// cannot do to the step of the long way that does it.
#pragma once

#include "interpose/kernel_vdso.h"
#include "rdtsc/traps.h"
#include "variants/calls/temporary_names.h"
#include "variants/domain.h"
#include "variants/shortcuts/plain_memory.h"
#include "variants/signal_delivery.h"
#include "variants/stray_output.h"

namespace variants {

// Frames in the ring's free room, which are not there until they are committed.
class Draft {
 public:
  explicit Draft(ringbuf::Producer& producer) : room_(producer.room()) {}

  template <typename T>
  bool add(Tag tag, const T& body) {
    std::byte* place = add_header(tag, 0, sizeof body);
    if (mostly(place != nullptr)) __builtin_memcpy(place, &body, sizeof body);
    return place != nullptr;
  }
  bool add_memory(Tag tag, Address address, std::size_t size) {
    std::byte* place = add_header(tag, protocol::kLastPiece, size);
    return mostly(place != nullptr) && mostly(interpose::copy_from_program(place, address, size));
  }
  void commit_to(ringbuf::Producer& producer) const { producer.advance(used_); }

 private:
  std::byte* add_header(Tag tag, std::uint16_t detail, std::size_t size) {
    const std::size_t start = std::exchange(used_, used_ + ringbuf::Producer::footprint(size));
    if (seldom(used_ > room_.size())) return nullptr;
    *reinterpret_cast<Frame*>(&room_[start]) = {static_cast<std::uint32_t>(size),
                                                static_cast<std::uint16_t>(tag), detail};
    return &room_[start] + sizeof(Frame);
  }

  const std::span<std::byte> room_;
  std::size_t used_ = 0;
};

template <typename Row>
bool record_plain_entry(const PlainCall<Row>& call) {
  Draft draft(call.replica.producer());
  const auto add = [&](Tag tag, Address address, std::size_t size) {
    return draft.add_memory(tag, address, size);
  };
  if (!draft.add(Tag::kEntry, protocol::Entry{call.number, call.arguments()}) ||
      !for_each_input(call, add))
    return false;
  draft.commit_to(call.replica.producer());
  return true;
}

template <typename Row>
bool record_plain_result(const PlainCall<Row>& call, long result) {
  Draft draft(call.replica.producer());
  const auto add = [&](syscalls::Kind /*kind*/, Address address, std::size_t size) {
    return draft.add_memory(Tag::kOutput, address, size);
  };
  const bool fills_buffer = call.is(SYS_read) || call.is(SYS_pread64) || call.is(SYS_recvfrom);
  if (seldom(either(result == -EFAULT, result == -EIO)) ||
      (fills_buffer && may_have_hit_bad_page(call.argument(1), call.argument(2), result)) ||
      !draft.add(Tag::kResult, result) || !for_each_output(call, result, add))
    return false;
  draft.commit_to(call.replica.producer());
  return true;
}

template <typename Row>
long call_kernel_plainly(const PlainCall<Row>& call) {
  Thread& thread = call.replica.thread;
  if ((call.is(SYS_clock_gettime) || call.is(SYS_gettimeofday)) &&
      (thread.instruction_traps & rdtsc::kCounterTrap) == 0) {
    if (const auto result = interpose::read_clock(call.number, call.arguments())) return *result;
  }
  for (;;) {
    thread.signals.disturbed = false;
    const long result = interpose::interruptible_call(call.number, call.arguments());
    if (mostly(!is_cut_short(thread, result)) || thread.holding) return result;
  }
}

template <auto kStep>
[[gnu::noinline]] void step_the_long_way(Replica& replica, long result) {
  Call call = resume_call(replica);
  kStep(call, result);
}

// Returns false if it turns the call down.
template <Role kRole, typename Row>
bool lead_plainly(const PlainCall<Row>& call) {
  constexpr bool kRecords = kRole == Role::kLeader;
  Replica& replica = call.replica;
  Thread& thread = replica.thread;
  const auto is_own = [&](std::size_t index) {
    return !thread.process->hidden.contains(call.integer(index));
  };
  if (seldom(!call.all_of(call.description.descriptors, is_own)) || seldom(!is_plain(call)) ||
      (kRecords && seldom(!record_plain_entry(call))))
    return false;
  if (kRecords) count_towards_name(replica, call.number, call.arguments());

  const bool is_quick = call.description.has(syscalls::kQuick);
  if (kRecords && !is_quick) yield_turn_for(replica, call.number);
  const long result = call_kernel_plainly(call);
  if (kRecords && !is_quick) take_turn(replica);

  if (kRecords && (seldom(thread.holding) || seldom(writes_to_mirror(call)) ||
                   seldom(!record_plain_result(call, result)))) {
    step_the_long_way<conclude>(replica, result);
  } else if (call.has(syscalls::kReturnsDescriptor)) {
    make_room_for(replica, static_cast<int>(result));
  }
  if (kRecords && call.is(SYS_close) && result != interpose::kNotStarted)
    forget_descriptors(replica, call.amount(0), call.amount(0));
  if (kRecords && is_quick && has_had_long_turn(replica)) offer_turn(replica);

  if (seldom(thread.holding)) {
    step_the_long_way<end_call>(replica, result);
    return true;
  }
  thread.registers.rax = result;
  ++replica.record_count;
  if (kRecords) {
    replica.write(Tag::kEnd, protocol::kCounted);
    replica.counters().count_leaders_call(replica.producer().position());
    replica.producer().publish();
  } else {
    replica.counters().count_call();
  }
  return true;
}

}  // namespace variants

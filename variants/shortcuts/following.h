// A follower's shortcut. It needs the whole record to be there, and checks all of it before it
// takes any.
#pragma once

#include <bit>

#include "variants/calls/temporary_names.h"
#include "variants/domain.h"
#include "variants/evidence.h"
#include "variants/holdings.h"
#include "variants/pointers.h"
#include "variants/shortcuts/plain_memory.h"

namespace variants {

// Steps over published frames, and leaves them in the ring.
class Preview {
 public:
  explicit Preview(const ringbuf::Consumer& consumer) : frames_(consumer.unread()) {}

  // The body of the next frame. Null, and no step, unless it has this very header.
  const std::byte* take(Tag tag, std::uint16_t detail, std::size_t size) {
    const Frame wanted{static_cast<std::uint32_t>(size), static_cast<std::uint16_t>(tag), detail};
    const std::size_t end = seen_ + ringbuf::Producer::footprint(size);
    if (end > frames_.size() ||
        std::bit_cast<std::uint64_t>(next()) != std::bit_cast<std::uint64_t>(wanted))
      return nullptr;
    return &frames_[std::exchange(seen_, end)] + sizeof(Frame);
  }
  template <typename T>
  const T* take(Tag tag, std::uint16_t detail = 0) {
    return reinterpret_cast<const T*>(take(tag, detail, sizeof(T)));
  }
  std::uint16_t next_detail() const { return seen_ < frames_.size() ? next().detail : 0; }
  std::size_t seen() const { return seen_; }

 private:
  const Frame& next() const { return *reinterpret_cast<const Frame*>(&frames_[seen_]); }

  std::span<const std::byte> frames_;
  std::size_t seen_ = 0;
};

// Returns how many bytes of memory it has compared, if all is as in the leader.
template <typename Row>
std::optional<std::size_t> match_entry(const PlainCall<Row>& call, Preview& preview) {
  const auto* entry = preview.take<protocol::Entry>(Tag::kEntry);
  const auto has_same_register = [&](std::size_t index) {
    return call.description.arguments[index].kind == syscalls::Kind::kLength
               ? entry->arguments[index] == call.argument(index)
               : registers_agree(call.description, index, entry->arguments, call.arguments());
  };
  std::size_t compared = 0;
  const auto has_same_bytes = [&](Tag tag, Address address, std::size_t size) {
    const std::byte* leaders = preview.take(tag, protocol::kLastPiece, size);
    if (tag == Tag::kInput) compared += size;
    return leaders != nullptr && mvx_common_prefix(interpose::address_of(leaders), address, size) ==
                                     static_cast<long>(size);
  };
  if (entry == nullptr || entry->number != call.number ||
      !call.all_of(call.description.used, has_same_register) ||
      !for_each_input(call, has_same_bytes))
    return std::nullopt;
  return compared;
}

template <typename Row>
bool reaches_end(const PlainCall<Row>& call, long result, Preview& preview) {
  const auto is_next = [&](syscalls::Kind /*kind*/, Address /*address*/, std::size_t size) {
    return preview.take(Tag::kOutput, protocol::kLastPiece, size) != nullptr;
  };
  return result != interpose::kNotStarted && result != interpose::kRestart &&
         for_each_output(call, result, is_next) &&
         preview.take(Tag::kEnd, protocol::kCounted, 0) != nullptr;
}

template <typename Row>
void take_outputs(const PlainCall<Row>& call, long result, Preview outputs) {
  for_each_output(call, result, [&](syscalls::Kind kind, Address address, std::size_t size) {
    interpose::copy_to_program(address, outputs.take(Tag::kOutput, protocol::kLastPiece, size),
                               size);
    if (kind == syscalls::Kind::kOutEpollEvents)
      make_events_own(address, size / sizeof(epoll_event));
    return true;
  });
}

// What reports need.
[[gnu::noinline]] inline void note_plain_call(Replica& replica, long result) {
  Call call = resume_call(replica);
  note_names(call, result);
}

// Returns false if it turns the call down.
template <typename Row>
bool follow_plainly(const PlainCall<Row>& call) {
  Replica& replica = call.replica;
  Preview preview(replica.consumer());
  const std::optional<std::size_t> compared =
      is_plain(call) ? match_entry(call, preview) : std::nullopt;
  if (!compared) return false;
  const bool yields = preview.take(Tag::kYield, 0, 0) != nullptr;
  const std::uint16_t domain = preview.next_detail();
  const auto* ticket = preview.take<protocol::Ticket>(Tag::kTurn, domain);
  const auto* published_result = preview.take<long>(Tag::kResult);
  if (yields != (ticket != nullptr) || published_result == nullptr) return false;
  const long result = *published_result;
  const Preview outputs = preview;
  if (!reaches_end(call, result, preview)) return false;

  count_towards_name(replica, call.number, call.arguments());
  replica.counters().bytes_compared.add(*compared);
  if (ticket != nullptr) change_ticket(replica, protocol::Domain{domain}, *ticket);
  take_outputs(call, result, outputs);
  replica.pop_frames(preview.seen());

  if (call.is(SYS_close)) forget_descriptors(replica, call.amount(0), call.amount(0));
  if (call.is(SYS_close) || call.has(syscalls::kReturnsDescriptor))
    note_plain_call(replica, result);
  if ((call.is(SYS_read) || call.is(SYS_recvfrom)) && result > 0)
    remember_input(replica, call.integer(0), {call.argument(1), call.argument(1) + result});
  replica.remember({call.number, result, call.argument(0)});
  replica.thread.registers.rax = result;
  ++replica.record_count;
  replica.counters().count_call();
  return true;
}

}  // namespace variants

// Moving bytes from the leader to the followers. Each function is called by every variant at the
// same point of the same record, and does nothing in a lone leader.
#pragma once

#include <algorithm>
#include <optional>
#include <type_traits>

#include "variants/engine/call.h"
#include "variants/engine/mismatch.h"
#include "variants/engine/reading.h"
#include "variants/protocol/messages.h"
#include "variants/state/payload_cache.h"

namespace variants {

// A follower's next frame, which must be of this kind.
template <typename Kind>
const Frame& expect(const Call& call) {
  using enum DivergenceKind;
  if (const Frame& frame = call.replica.reader.upcoming(); likely(frame.is<Kind>())) return frame;
  const Frame& frame = out_of_line<next_frame>(call.replica);
  if (unlikely(!frame.is<Kind>()))
    diverge(call, std::is_same_v<Kind, frames::Entry> ? kCall : kArguments);
  return frame;
}

// Pops such a frame, and returns its body.
template <typename Kind>
typename Kind::Body take(const Call& call) {
  const typename Kind::Body body = expect<Kind>(call).template as<Kind>();
  call.replica.reader.pop();
  return body;
}

template <typename Kind>
[[gnu::noinline]] void record_pieces(Replica& replica, Address address, std::size_t size) {
  const auto copy = [&](std::byte* to, std::size_t done, std::size_t count) {
    return interpose::copy_readable_part(to, address + done, count);
  };
  replica.writer.write_pieces<Kind>(size, copy, [&](std::size_t done, std::size_t count) {
    return count >= kLeastCachedSize &&
           record_through_cache(replica, address + done, count,
                                std::is_same_v<Kind, frames::Output>, done + count == size);
  });
}

template <typename Kind>
void record_memory(Replica& replica, Address address, std::size_t size) {
  const auto copy = [&](std::byte* to) { return copy_from_program(to, address, size); };
  if (unlikely(size >= kLeastCachedSize) || unlikely(!replica.writer.write_whole<Kind>(size, copy)))
    record_pieces<Kind>(replica, address, size);
}

// The follower's halves of the functions below.
[[gnu::noinline]] void compare_memory(Call& call, ComparedBytes what, Address address,
                                      std::size_t size);
[[gnu::noinline]] void take_memory(Call& call, Address address, std::size_t size, bool merges);

// Runs the hooks of stage::DataDiffers, and returns whether one has taken the data on.
[[gnu::noinline]] bool offer_data(Call& call, std::span<const std::byte> leaders);

// A follower that has other bytes than the leader diverges. Memory that cannot be read counts as
// empty.
void check_memory(AnyCall auto& call, ComparedBytes what, Address address, std::size_t size) {
  if (call.records()) return record_memory<frames::Input>(call.replica, address, size);
  if (call.follows()) compare_memory(call, what, address, size);
}

void check_string(AnyCall auto& call, int argument, Address address, std::size_t limit) {
  if (call.alone()) return;
  const std::optional<std::size_t> length = interpose::string_length(address, limit);
  check_memory(call, {argument}, address, length ? std::min(*length + 1, limit) : 0);
}

template <typename T>
void check_value(Call& call, int argument, const T& value) {
  static_assert(std::has_unique_object_representations_v<T>);
  const OwnMemory own(&value, sizeof value);
  check_memory(call, {argument}, address_of(&value), sizeof value);
}

void check_address(Call& call, int argument, Address address);

// For a word that the kernel will give back. It is not compared, but remembered: see cookies.h.
void pair_cookie(Call& call, std::uint64_t cookie);

// Followers get the leader's bytes, at their own `address`. The leader may give a smaller size.
void copy_memory(AnyCall auto& call, Address address, std::size_t size) {
  if (call.records()) return record_memory<frames::Output>(call.replica, address, size);
  if (call.follows()) take_memory(call, address, size, false);
}

// The same where the kernel leaves gaps, such as padding. A follower keeps its own pointers in
// them.
void copy_structure(Call& call, Address address, std::size_t size);

// The same for the monitor's own memory.
void share_bytes(AnyCall auto& call, void* start, std::size_t size) {
  const OwnMemory own(start, size);
  copy_memory(call, address_of(start), size);
}

template <typename T>
void share(AnyCall auto& call, T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  share_bytes(call, &value, sizeof value);
}

// Returns the leader's result.
long share_result(AnyCall auto& call, long result) {
  if (call.records()) call.replica.writer.template write<frames::Result>(result);
  return call.follows() ? take<frames::Result>(call) : result;
}

// For a result that each variant has come to by itself.
long confirm_result(Call& call, long result);

}  // namespace variants

#include "variants/exchange.h"

#include <algorithm>

#include "interpose/program_memory.h"
#include "variants/calls/temporary_names.h"
#include "variants/divergence.h"
#include "variants/own_pipes.h"
#include "variants/pointers.h"
#include "variants/stray_output.h"

namespace variants {
namespace {

using interpose::address_of;
using protocol::DivergenceKind;
using protocol::kFaulted;
using protocol::kLastPiece;

void record_pieces(Replica& replica, Tag tag, Address address, std::size_t size) {
  for (std::uint16_t detail = 0; detail == 0;) {
    const std::size_t wanted = std::min(size, ringbuf::kMaxFrameSize);
    const std::size_t got =
        interpose::copy_readable_part(replica.producer().reserve(wanted), address, wanted);
    address += got;
    size -= got;
    if (got < wanted) detail = kLastPiece | kFaulted;
    if (size == 0) detail = kLastPiece;
    replica.producer().commit(static_cast<std::uint16_t>(tag), detail, got);
  }
}

void record_memory(Replica& replica, Tag tag, Address address, std::size_t size) {
  ringbuf::Producer& producer = replica.producer();
  if (mostly(size <= ringbuf::kMaxFrameSize) &&
      mostly(interpose::copy_from_program(producer.reserve(size), address, size))) {
    return producer.commit(static_cast<std::uint16_t>(tag), kLastPiece, size);
  }
  apart<record_pieces>(replica, tag, address, size);
}

[[gnu::noinline, gnu::flatten]] void take_memory(Call& call, Address address, std::size_t size,
                                                 bool merges) {
  for (bool last = false; !last; call.replica.pop()) {
    const Frame& frame = expect(call, Tag::kOutput);
    last = (frame.detail & kLastPiece) != 0;
    if (frame.size > size) diverge(call, DivergenceKind::kArguments);
    // This fails if the kernel could not write there either, or had no need to.
    if (merges) {
      apart<merge_into_program>(address, std::span(frame.body(), frame.size));
    } else {
      interpose::copy_to_program(address, frame.body(), frame.size);
    }
    address += frame.size;
    size -= frame.size;
  }
}

// How many bytes are the same, up to a page that cannot be read.
std::size_t common_prefix(const std::byte* leaders, Address own, std::size_t size) {
  if (const long same = mvx_common_prefix(address_of(leaders), own, size); same >= 0) [[likely]] {
    return same;
  }
  for (std::size_t done = 0; done < size;) {
    const std::size_t step =
        std::min(size - done, interpose::kPageSize - (own + done) % interpose::kPageSize);
    if (mvx_common_prefix(address_of(leaders + done), own + done, step) < 0) return done;
    done += step;
  }
  return size;
}

// Whether a difference is one of those that disjoint layouts are known to cause.
bool is_cured(Call& call, Subject subject, std::span<const std::byte> leaders, Address own) {
  if (subject.stale_pointers) return differ_in_pointers_only(leaders, own, true);
  if (!subject.outgoing) return adopt_temporary_name(call, subject.argument, leaders, own);
  return writes_to_such_a_file(call) ? differ_in_pointers_only(leaders, own, false)
                                     : sends_own_pointers_to_itself(call, leaders, own);
}

[[gnu::noinline, gnu::flatten]] void compare_memory(Call& call, Subject subject, Address address,
                                                    std::size_t size) {
  Replica& replica = call.replica;
  std::uint64_t own_offset = 0;
  std::uint64_t& offset = subject.outgoing ? call.data_compared : own_offset;
  for (bool last = false; !last; replica.pop()) {
    const Frame& frame = expect(call, Tag::kInput);
    const std::span leaders(frame.body(), frame.size);
    last = (frame.detail & kLastPiece) != 0;
    const std::size_t both = std::min(leaders.size(), size);
    std::size_t same = common_prefix(leaders.data(), address, both);
    if (same < both && both == leaders.size() && apart<is_cured>(call, subject, leaders, address))
      same = both;
    const bool has_more = last && size > both && (frame.detail & kFaulted) == 0;
    if (same < leaders.size() || has_more) [[unlikely]] {
      diverge_in_memory(call, subject, {leaders, {address, address + size}, offset, same});
    }
    address += both;
    size -= both;
    offset += both;
    replica.counters().bytes_compared.add(both);
  }
}

}  // namespace

const Frame& expect(Call& call, Tag tag) {
  const Frame& frame = call.replica.next();
  if (frame.tag != static_cast<std::uint16_t>(tag)) [[unlikely]] {
    diverge(call, tag == Tag::kEntry ? DivergenceKind::kCall : DivergenceKind::kArguments);
  }
  return frame;
}

void check_memory(Call& call, Subject subject, Address address, std::size_t size) {
  if (call.replica.records()) return record_memory(call.replica, Tag::kInput, address, size);
  if (call.replica.follows()) compare_memory(call, subject, address, size);
}

void check_string(Call& call, int argument, Address address, std::size_t limit) {
  if (call.replica.alone()) return;
  const std::optional<std::size_t> length = interpose::string_length(address, limit);
  check_memory(call, {argument}, address, length ? std::min(*length + 1, limit) : 0);
}

void check_address(Call& call, int argument, Address address) {
  Address leaders = address;
  share(call, leaders);
  if (!the_variant.corresponds(leaders, address) && !call.replica.loose())
    diverge(call, DivergenceKind::kArguments, argument);
}

void pair_cookie(Call& call, std::uint64_t cookie) {
  std::uint64_t leaders = cookie;
  share(call, leaders);
  if (call.replica.follows()) remember_cookie(leaders, cookie);
}

void copy_memory(Call& call, Address address, std::size_t size) {
  if (call.replica.records()) return record_memory(call.replica, Tag::kOutput, address, size);
  if (call.replica.follows()) take_memory(call, address, size, false);
}

void copy_structure(Call& call, Address address, std::size_t size) {
  if (call.replica.records()) return record_memory(call.replica, Tag::kOutput, address, size);
  if (call.replica.follows()) take_memory(call, address, size, !call.replica.loose());
}

}  // namespace variants

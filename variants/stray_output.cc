#include "variants/stray_output.h"

#include <algorithm>

namespace variants {
namespace {

constexpr std::size_t kWord = sizeof(Address);

void send_buffer(Replica& replica, Address address, std::size_t size) {
  while (size != 0) {
    // Pieces end at whole words, so that none holds part of a pointer.
    const std::size_t wanted = std::min(size, ringbuf::kMaxFrameSize - kWord - address % kWord);
    std::byte* body = replica.producer().reserve(kWord + wanted);
    const std::size_t got = interpose::copy_readable_part(body + kWord, address, wanted);
    if (got == 0) return;
    *reinterpret_cast<Address*>(body) = address;
    replica.producer().commit(static_cast<std::uint16_t>(Tag::kStored), 0, kWord + got);
    address += got;
    size -= got;
  }
}

// Another build has its buffers elsewhere, and does without.
[[gnu::noinline]] void take_buffers(Replica& replica) {
  for (; replica.next_is(Tag::kStored); replica.pop()) {
    const Frame& frame = replica.next();
    if (frame.size > kWord && !replica.loose()) {
      merge_into_program(the_variant.from_leader(body_of<Address>(frame)),
                         {frame.body() + kWord, frame.size - kWord});
    }
  }
}

bool has_stopped_at_bad_page(const Call& call, long result) {
  const syscalls::Argument buffer = call.description.arguments[1];
  if (buffer.kind == syscalls::Kind::kOutResult)
    return may_have_hit_bad_page(call.arguments[1], call.amount_for(buffer), result);
  if (mostly(buffer.kind != syscalls::Kind::kOutVector) || result <= 0) return false;
  bool has_bad_end = false;
  for_each_segment(call.arguments[1], call.amount_for(buffer),
                   {static_cast<std::uint64_t>(result), UINT64_MAX},
                   [&](Address start, std::size_t size) {
                     has_bad_end |= !interpose::load<char>(start + size - 1);
                   });
  return has_bad_end;
}

}  // namespace

[[gnu::noinline]] void send_output_buffers(const Call& call, std::uint64_t data_limit) {
  for_each_output_buffer(call, data_limit, [&](Address address, std::size_t size) {
    send_buffer(call.replica, address, size);
  });
}

void share_stray_output(Call& call, long result) {
  if (call.replica.follows()) return take_buffers(call.replica);
  if (seldom(either(result == -EFAULT, result == -EIO)) || has_stopped_at_bad_page(call, result))
    send_output_buffers(call, UINT64_MAX);
}

void merge_into_program(Address to, std::span<const std::byte> leaders) {
  const Address end = to + leaders.size();
  // A page at a time, so that a read-only one keeps nothing from those before it.
  for (Address start = to; start < end;) {
    const Address page_end = std::min(end, interpose::align_down(start) + interpose::kPageSize);
    Address kept = interpose::align_up(start, kWord);
    for (; kept + kWord <= page_end; kept += kWord) {
      Address theirs = 0;
      __builtin_memcpy(&theirs, &leaders[kept - to], kWord);
      if (the_variant.in_leader_window(theirs) &&
          interpose::load<Address>(kept) == the_variant.from_leader(theirs))
        break;
    }
    const bool keeps_word = kept + kWord <= page_end;
    interpose::copy_to_program(start, &leaders[start - to], (keeps_word ? kept : page_end) - start);
    start = keeps_word ? kept + kWord : page_end;
  }
}

}  // namespace variants

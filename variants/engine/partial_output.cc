#include "variants/engine/partial_output.h"

namespace variants {
namespace {

constexpr std::size_t kWord = sizeof(Address);

}  // namespace

void send_output_buffers(const Call& call, std::uint64_t data_limit) {
  for_each_output_buffer(call, data_limit, [&](Address address, std::size_t size) {
    record_with_address<frames::Stored>(call.replica, address, size);
  });
}

// Another build has its buffers elsewhere, and does without.
void take_output_buffers(Replica& replica) {
  for (; next_is<frames::Stored>(replica); replica.reader.pop()) {
    const Frame& frame = next_frame(replica);
    if (!frame.is_whole<frames::Stored>() || replica.is_crossbuild()) continue;
    const auto [address, bytes] = frame.as<frames::Stored>();
    merge_into_program(the_variant.from_leader(address), bytes);
  }
}

bool has_bad_end(const Call& call, long result) {
  bool found = false;
  if (result <= 0) return false;
  for_each_data_segment(
      call, {static_cast<std::uint64_t>(result), UINT64_MAX},
      [&](Address start, std::size_t size) { found |= !load<char>(start + size - 1); });
  return found;
}

void merge_into_program(Address to, std::span<const std::byte> leaders) {
  const Address end = to + leaders.size();
  // A page at a time, so that a read-only one keeps nothing from those before it.
  for (Address start = to; start < end;) {
    const Address page_end = std::min(end, interpose::align_down(start) + kPageSize);
    Address kept = align_up(start, kWord);
    for (; kept + kWord <= page_end; kept += kWord) {
      Address theirs = 0;
      __builtin_memcpy(&theirs, &leaders[kept - to], kWord);
      if (the_variant.in_leader_window(theirs) &&
          load<Address>(kept) == the_variant.from_leader(theirs))
        break;
    }
    const bool keeps_word = kept + kWord <= page_end;
    copy_to_program(start, &leaders[start - to], (keeps_word ? kept : page_end) - start);
    start = keeps_word ? kept + kWord : page_end;
  }
}

}  // namespace variants

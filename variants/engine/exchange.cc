#include "variants/engine/exchange.h"

#include <span>

#include "variants/engine/cookies.h"
#include "variants/engine/partial_output.h"
#include "variants/engine/stages.h"

namespace variants {
namespace {

using protocol::kFaulted;
using protocol::kLastPiece;

// How many bytes are the same, up to a page that cannot be read.
std::size_t common_prefix(const std::byte* leaders, Address own, std::size_t size) {
  if (interpose::is_guarded(own, size, false)) return 0;
  if (const long same = mvx_common_prefix(address_of(leaders), own, size); same >= 0) [[likely]] {
    return same;
  }
  for (std::size_t done = 0; done < size;) {
    const std::size_t step = std::min(size - done, kPageSize - (own + done) % kPageSize);
    if (mvx_common_prefix(address_of(leaders + done), own + done, step) < 0) return done;
    done += step;
  }
  return size;
}

}  // namespace

bool offer_data(Call& call, std::span<const std::byte> leaders) {
  return call.has_other_data = run_hooks(stage::DataDiffers{leaders}, call).is_done;
}

[[gnu::flatten]] void take_memory(Call& call, Address address, std::size_t size, bool merges) {
  for (bool last = false; !last; call.replica.reader.pop(!last)) {
    const Frame& frame = expect<frames::Output>(call);
    last = (frame.detail & kLastPiece) != 0;
    if (frame.size > size) diverge(call, DivergenceKind::kArguments);
    // This fails if the kernel could not write there either, or had no need to.
    if (merges) {
      out_of_line<merge_into_program>(address, frame.as<frames::Output>());
    } else {
      copy_to_program(address, frame.body(), frame.size);
    }
    address += frame.size;
    size -= frame.size;
  }
}

[[gnu::flatten]] void compare_memory(Call& call, ComparedBytes what, Address address,
                                     std::size_t size) {
  Replica& replica = call.replica;
  std::uint64_t own_offset = 0;
  std::uint64_t& offset = what.outgoing ? call.data_compared : own_offset;
  for (bool last = false; !last; replica.reader.pop(!last)) {
    const Frame& frame = expect<frames::Input>(call);
    const std::span leaders = frame.as<frames::Input>();
    last = (frame.detail & kLastPiece) != 0;
    const std::size_t both = std::min(leaders.size(), size);
    std::size_t same = common_prefix(leaders.data(), address, both);
    if (same < both && both == leaders.size() &&
        run_hooks(stage::BytesDiffer{what, leaders, address}, call).is_done)
      same = both;
    const bool has_more = last && size > both && (frame.detail & kFaulted) == 0;
    const bool differs = same < leaders.size() || has_more;
    if (unlikely(differs || call.has_other_data) && what.outgoing && offer_data(call, leaders)) {
      offset += leaders.size();
      continue;
    }
    if (differs) [[unlikely]] {
      const MemoryDifference memory{leaders, {address, address + size}, offset, same};
      diverge(call, {.kind = what.outgoing ? DivergenceKind::kData : DivergenceKind::kArguments,
                     .argument = what.argument,
                     .memory = &memory});
    }
    address += both;
    size -= both;
    offset += both;
    replica.counters().bytes_compared.add(both);
  }
}

void check_address(Call& call, int argument, Address address) {
  Address leaders = address;
  share(call, leaders);
  if (!the_variant.corresponds(leaders, address) && !call.replica.is_crossbuild())
    diverge(call, DivergenceKind::kArguments, argument);
}

void pair_cookie(Call& call, std::uint64_t cookie) {
  std::uint64_t leaders = cookie;
  share(call, leaders);
  if (call.follows()) remember_cookie(leaders, cookie);
}

void copy_structure(Call& call, Address address, std::size_t size) {
  if (call.records()) return record_memory<frames::Output>(call.replica, address, size);
  if (call.follows()) take_memory(call, address, size, !call.replica.is_crossbuild());
}

long confirm_result(Call& call, long result) {
  if (share_result(call, result) != result) diverge(call, DivergenceKind::kArguments);
  return result;
}

}  // namespace variants

#include "variants/failover/read_marker.h"

#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <optional>

namespace variants {
namespace {

// Data that is shorter than this differs from it with its first byte, which is no part of UTF-8.
constexpr std::uint64_t kMarker = 0xb6d1'93ea'8c47'f5fb;

struct ReadMarker {
  Address place = 0;
  std::uint64_t original = 0;
};
MVX_PER_THREAD PerThread<ReadMarker> markers;

}  // namespace

void place_read_marker(const Call& call) {
  const bool reads = (call.value_of(Meaning::kMessageFlags) & MSG_TRUNC) == 0;
  const auto original = reads && call.arguments[2] >= sizeof kMarker
                            ? load<std::uint64_t>(call.arguments[1])
                            : std::nullopt;
  if (original && store(call.arguments[1], kMarker))
    markers.of(call.replica) = {call.arguments[1], *original};
}

void remove_read_marker(Replica& replica, long result) {
  const ReadMarker marker = markers.of(replica);
  if (marker.place == 0) return;
  markers.of(replica).place = 0;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const std::size_t filled = std::clamp<long>(result, 0, sizeof kMarker);
  if (filled == sizeof kMarker) return;
  copy_to_program(marker.place + filled, reinterpret_cast<const char*>(&marker.original) + filled,
                  sizeof kMarker - filled);
}

void inspect_read_markers() {
  for (std::size_t i = 0; i < interpose::thread_count(); ++i) {
    const Replica& replica = Replica::of(interpose::thread_at(i));
    if (markers.of(replica).place != 0)
      replica.ring_slot().has_read_nothing =
          load<std::uint64_t>(markers.of(replica).place) == kMarker;
  }
}

}  // namespace variants

#include "variants/failover/decoy.h"

#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <optional>

namespace variants {
namespace {

// Data that is shorter than this differs from it with its first byte, which is no part of UTF-8.
constexpr std::uint64_t kDecoy = 0xb6d1'93ea'8c47'f5fb;

struct Decoy {
  Address place = 0;
  std::uint64_t original = 0;
};
MVX_PER_THREAD PerThread<Decoy> decoys;

}  // namespace

void lay_decoy(const Call& call) {
  const bool reads = (call.value_of(syscalls::Meaning::kMessageFlags) & MSG_TRUNC) == 0;
  const auto original = reads && call.arguments[2] >= sizeof kDecoy
                            ? interpose::load<std::uint64_t>(call.arguments[1])
                            : std::nullopt;
  if (original && interpose::store(call.arguments[1], kDecoy))
    decoys.of(call.replica) = {call.arguments[1], *original};
}

void lift_decoy(Replica& replica, long result) {
  const Decoy decoy = decoys.of(replica);
  if (decoy.place == 0) return;
  decoys.of(replica).place = 0;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const std::size_t filled = std::clamp<long>(result, 0, sizeof kDecoy);
  if (filled == sizeof kDecoy) return;
  interpose::copy_to_program(decoy.place + filled,
                             reinterpret_cast<const char*>(&decoy.original) + filled,
                             sizeof kDecoy - filled);
}

void inspect_decoys() {
  for (std::size_t i = 0; i < interpose::thread_count(); ++i) {
    const Replica& replica = Replica::of(interpose::thread_at(i));
    if (decoys.of(replica).place != 0)
      replica.ring_slot().has_read_nothing =
          interpose::load<std::uint64_t>(decoys.of(replica).place) == kDecoy;
  }
}

}  // namespace variants

// What a follower is made from. See variants/protocol/seed.h.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <vector>

#include "mvx/base/descriptor.h"
#include "variants/protocol/seed.h"

namespace mvx {

struct Snapshot {
  struct Mirror {
    std::uint32_t generation;
    Descriptor file;
  };

  enum class State { kBeingWritten, kWhole, kFailed };

  std::vector<protocol::PlannedProcess> plan;
  std::map<std::uint32_t, Descriptor> images;  // By the slot of the process.
  std::map<std::uint32_t, Mirror> mirrors;     // By index.
  std::uint64_t window = 0;                    // The leader's.
  std::atomic<State> state = State::kBeingWritten;
};

}  // namespace mvx

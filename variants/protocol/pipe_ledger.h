// What the processes of one follower tell each other about the pipes between them. See
// variants/descriptors/own_pipes.h.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace protocol {

struct PipeLedger {
  struct Pipe {
    // The pipe's id, some marks, and how many pointers are unread. A later pipe may take it over.
    std::atomic<std::uint64_t> state;
    // For each direction, how many more bytes have been written than read.
    std::array<std::atomic<std::int64_t>, 2> balances;
    // And how many of those were written before the follower was seeded.
    std::array<std::atomic<std::int64_t>, 2> inherited;
  };

  std::atomic<std::uint64_t> pipe_count;
  std::atomic<std::uint64_t> last_exposed;  // All pipes up to this id count as exposed.
  std::array<Pipe, 4096> pipes;
  // A hash table of the leader's pointers that are in those pipes.
  std::array<std::atomic<std::uint64_t>, std::size_t{32} * 1024> pointers;
};

}  // namespace protocol

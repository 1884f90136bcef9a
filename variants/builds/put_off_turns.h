// The changes of turn that a loose follower has read past while it only looked ahead.
//
// A call that the leader has not made must not pass the turn: the thread may hold a lock that the
// leader's did not hold there, or not yet hold one that it did. So they are carried out only when
// the follower has really come as far as their records.
#pragma once

#include <array>
#include <cstdint>

#include "variants/protocol/record.h"
#include "variants/protocol/turn.h"

namespace variants {

class Replica;

class PutOffTurns {
 public:
  struct Change {
    protocol::Domain domain = protocol::Domain::kNone;  // With kNone, the turn is given up.
    protocol::Ticket ticket = 0;
    std::uint64_t sequence = 0;  // Of the record.
  };

  bool empty() const { return count_ == 0; }

  // Puts it off if `is_looking_ahead`, or else carries it out after all that have been.
  void add(Replica& replica, Change change);
  void carry_out(Replica& replica, std::uint64_t up_to_sequence = UINT64_MAX);

  bool is_looking_ahead = false;

 private:
  std::array<Change, 32> changes_{};
  std::size_t count_ = 0;
};

}  // namespace variants

// How far a follower of another build has read ahead of the place that it has really come to.
//
// A call that the leader has not made must not pass the turn: the thread may hold a lock that the
// leader's did not hold there, or not yet hold one that it did. So the changes of turn that it
// reads past are deferred until it has come as far as their records.
#pragma once

#include <array>

#include "variants/state/replica.h"

namespace variants {

class Lookahead {
 public:
  static Lookahead& of(const Replica& replica);

  // The number of the last record that any thread of the process has reached.
  static std::uint64_t last_sequence();
  // Numbers the record that the thread has just come upon.
  std::uint64_t reach_record();

  // For a change of turn in that record. With Domain::kNone, the turn is given up. It is deferred
  // while the thread looks ahead, and otherwise made after all that have been.
  void change_turn(Replica& replica, protocol::Domain domain = {}, protocol::Ticket ticket = 0);
  bool has_deferred_turns() const { return count_ != 0; }
  void make_deferred_turns(Replica& replica, std::uint64_t up_to_sequence = UINT64_MAX);

  bool is_looking_ahead = false;
  std::uint64_t last_matched = 0;  // The number of the last record that a call has taken.

 private:
  struct Change {
    protocol::Domain domain = protocol::Domain::kNone;
    protocol::Ticket ticket = 0;
    std::uint64_t sequence = 0;
  };

  std::size_t count_ = 0;
  std::uint64_t last_reached_ = 0;
  std::array<Change, 32> changes_{};
};

inline void make_deferred_turns(Replica& replica, std::uint64_t up_to_sequence = UINT64_MAX) {
  Lookahead::of(replica).make_deferred_turns(replica, up_to_sequence);
}

}  // namespace variants

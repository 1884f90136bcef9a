// What a lone leader keeps track of in its address space, so that a follower can be seeded from it.
// It patches no code and watches no mapping until then.
#pragma once

#include "variants/engine/call.h"

namespace variants {

// A follower's private calls are made as if alone, too.
inline bool is_lone_leader(const Replica& replica) {
  return replica.alone() && the_variant.leads() && settings().may_seed;
}

// A lone leader takes no turns, but the shared one guards the list of mirrors.
class BorrowedTurn {
 public:
  BorrowedTurn(const Replica& replica, bool is_needed);
  BorrowedTurn(const BorrowedTurn&) = delete;
  BorrowedTurn& operator=(const BorrowedTurn&) = delete;
  ~BorrowedTurn();

  bool is_held() const { return is_held_; }

 private:
  bool is_held_;
};

// Does to the code that has been mapped meanwhile what a leader with followers does as it maps it.
// All threads must be parked.
void prepare_lone_code(Replica& replica);

}  // namespace variants

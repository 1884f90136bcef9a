#include "variants/builds/put_off_turns.h"

#include <algorithm>

#include "variants/domain.h"

namespace variants {
namespace {

void make(Replica& replica, PutOffTurns::Change change) {
  if (change.domain == protocol::Domain::kNone) return finish_ticket(replica);
  await_ticket(replica, change.domain, change.ticket);
}

}  // namespace

void PutOffTurns::add(Replica& replica, Change change) {
  if (is_looking_ahead && count_ < changes_.size()) {
    changes_[count_++] = change;
    return;
  }
  carry_out(replica);
  make(replica, change);
}

void PutOffTurns::carry_out(Replica& replica, std::uint64_t up_to_sequence) {
  std::size_t done = 0;
  for (; done < count_ && changes_[done].sequence <= up_to_sequence; ++done)
    make(replica, changes_[done]);
  if (done == 0) return;
  std::copy(changes_.begin() + done, changes_.begin() + count_, changes_.begin());
  count_ -= done;
}

}  // namespace variants

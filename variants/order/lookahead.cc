#include "variants/order/lookahead.h"

#include <algorithm>

#include "variants/order/turn.h"

namespace variants {

namespace {

MVX_PER_THREAD PerThread<Lookahead> lookaheads;
// For all threads, since they share descriptors.
constinit std::uint64_t record_count = 0;

void make(Replica& replica, protocol::Domain domain, protocol::Ticket ticket) {
  domain == protocol::Domain::kNone ? finish_ticket(replica)
                                    : await_ticket(replica, domain, ticket);
}

}  // namespace

Lookahead& Lookahead::of(const Replica& replica) { return lookaheads.of(replica); }

std::uint64_t Lookahead::last_sequence() { return record_count; }

std::uint64_t Lookahead::reach_record() { return last_reached_ = ++record_count; }

void Lookahead::change_turn(Replica& replica, protocol::Domain domain, protocol::Ticket ticket) {
  if (is_looking_ahead && count_ < changes_.size()) {
    changes_[count_++] = {domain, ticket, last_reached_};
    return;
  }
  make_deferred_turns(replica);
  make(replica, domain, ticket);
}

void Lookahead::make_deferred_turns(Replica& replica, std::uint64_t up_to_sequence) {
  std::size_t done = 0;
  for (; done < count_ && changes_[done].sequence <= up_to_sequence; ++done)
    make(replica, changes_[done].domain, changes_[done].ticket);
  if (done == 0) return;
  std::copy(changes_.begin() + done, changes_.begin() + count_, changes_.begin());
  count_ -= done;
}

}  // namespace variants

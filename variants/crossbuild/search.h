// Finding the leader's record for a cross-build follower's call.
//
// The search goes through the backlog and on into the ring, past whatever the leader may have done
// on its own. It ends at the first record that the follower has yet to answer for.
#pragma once

#include <optional>

#include "variants/crossbuild/backlog.h"
#include "variants/crossbuild/call_classes.h"
#include "variants/engine/call.h"
#include "variants/order/lookahead.h"

namespace variants {

using Place = Backlog::Place;

class Search {
 public:
  // What else it may get past, by taking it in or waiting for it.
  struct Reach {
    bool writes = false;
    bool reads = false;
    bool sleeps = false;
    bool is_endless = false;  // Or else the call is one that can do without a record.
    bool overtakes = false;   // It gets past a few calls that the follower has yet to answer for.
  };

  Search(Call& call, Reach reach)
      : call_(call), backlog_(Backlog::of(call.replica)), reach_(reach) {}

  // The first record that is about the follower's descriptors, and for which `wanted` holds. If
  // there is none, `call.leaders` is what ended the search.
  template <typename Wanted>
  std::optional<Place> find(Wanted wanted) {
    std::optional<Place> found;
    Lookahead& lookahead = Lookahead::of(call_.replica);
    lookahead.is_looking_ahead = !reach_.is_endless;
    if (reach_.is_endless) make_deferred_turns(call_.replica);
    for (Place place = 0; backlog_.reach(call_.replica, place); place = move_on(place)) {
      if (backlog_.at(place).taken) continue;
      if (concerns_follower(backlog_.at(place)) && wanted(backlog_.at(place))) found = place;
      if (found || !get_past(place)) break;
    }
    lookahead.is_looking_ahead = false;
    return found;
  }

  // The follower has come as far as `place`, so what it has passed over it is not going to want.
  void settle(Place place);

 private:
  bool concerns_follower(const Record& record) const;
  bool is_excused(const Record& record) const;
  bool get_past(Place place);
  bool can_pass(Place place);
  bool can_pass_own_descriptor(Place place);
  Place move_on(Place place);
  void drop(Place place);

  Call& call_;
  Backlog& backlog_;
  Reach reach_;
  unsigned passed_ = 0;
  unsigned overtaken_ = 0;
  bool has_overtaken_ = false;
};

// The policy for the descriptor that a call is on.
protocol::Policy policy_for(const Replica& replica, const protocol::Entry& entry);

// As class_of(), but knowing what the descriptor is.
CallClass class_in_context(const Replica& replica, const protocol::Entry& entry,
                           std::uint16_t detail);

}  // namespace variants

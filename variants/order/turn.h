// Which threads take turns with which.
//
// An address space starts in no domain. With a second thread it gets a private one. Once it shares
// memory with another process, or maps something that another could map, it moves to the run's one
// shared domain, and stays there until execve. Having a single such domain means that two never
// have to merge.
//
// A thread holds the turn whenever it runs the program's code, and in the monitor too, apart from
// the time that it spends in a call that may block. A lone leader takes no turns.
//
// Under --order relaxed it runs the program's code without the turn, but for the detoured functions
// through which threads synchronise. Those, the futex calls in them and all other calls are still
// replayed exactly.
#pragma once

#include "variants/state/replica.h"

namespace variants {

struct TurnState {
  protocol::Domain held = protocol::Domain::kNone;
  protocol::Ticket ticket = 0;  // A follower's.
  bool runs = false;            // See start_running().
  std::uint32_t calls_since_hand_over = 0;
  std::uint32_t calls_in_this_turn = 0;
  // Ticks of its processor time in a row at which others were waiting, since it last let them go
  // first.
  std::uint32_t starved_ticks = 0;
};

TurnState& turn_state(const Replica& replica);
inline bool holds_turn(const Replica& replica) {
  return turn_state(replica).held != protocol::Domain::kNone;
}
bool is_in_domain();
// Under --order relaxed: whether the thread has entered the monitor without the turn, to use it.
inline bool needs_turn_again(const Replica& replica) {
  return settings().relaxed && !holds_turn(replica) && !is_from_timer(replica.thread);
}

// For the leader. None of these may be called with the lock held.

// Moves the address space to `domain`, unless it is in that or a wider one already.
void widen_domain(Replica& replica, protocol::Domain domain);
// These two do nothing unless the thread records and is in a domain.
void yield_turn(Replica& replica, protocol::Successor successor = protocol::Successor::kAny);
void take_turn(Replica& replica, bool has_computed = false);
// yield_turn() before a real call, with a hand-over if one is due.
void yield_turn_for_call(Replica& replica, bool wants_hand_over);
// Lets a thread that has been waiting run first.
void pass_turn(Replica& replica, bool has_computed);
// yield_turn(), for a thread that has already published that it does so.
void give_up_turn(Replica& replica, protocol::Successor successor);
// Counts a quick call, and says whether the thread has made many in one turn. Quick calls keep the
// turn, so a run of them has to give it up now and then. A single one must not: a runtime may make
// it in the midst of lock-free code, on which the other threads would then spin.
bool has_had_long_turn(Replica& replica);
// For a thread that has had a long turn. It passes the turn if it has kept others waiting.
void offer_turn(Replica& replica);
// The first of these asks the kernel. The second is quick, and may be wrong once.
bool others_await_turn(const Replica& replica);
bool may_others_await_turn(const Replica& replica);
// After a child that shared this address space has left it, perhaps by being killed.
void recover_turn_from(std::uint32_t slot, std::uint32_t generation);

// For a follower.
void await_ticket(Replica& replica, protocol::Domain domain, protocol::Ticket ticket);
void finish_ticket(Replica& replica);

// A follower of another build may run without a ticket, so a lock keeps its threads apart as well.
void start_running(Replica& replica);
void stop_running(Replica& replica);
// For such a follower: lets the other threads run for a moment, and goes on without a ticket.
// If they cannot, since they wait for a later ticket, they get to run out of turn.
void lend_turn(Replica& replica);

// For leader and follower, in the child of a fork.
void reset_domain(bool shares_memory);
// After a handover, when nobody has the turn and tickets start anew.
void restart_domain();

// A follower notes that its threads may since have run in another order than the leader's.
void note_inexact_preemption(const Replica& replica);
bool follows_inexactly(const Replica& replica);

// For a snapshot: the domain, and the ticket with which its threads go on.
void carry_domain(Carrier& carrier);
// For a leader that has been alone, while all its threads are parked.
void enter_domain(protocol::Domain domain);

}  // namespace variants

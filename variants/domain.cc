#include "variants/domain.h"

#include <new>
#include <utility>

namespace variants {
namespace {

using protocol::Domain;

constexpr std::uint32_t kCallsPerHandOver = 64;
constexpr std::uint32_t kCallsInLongTurn = 64;

constinit std::atomic<Domain> current_domain = Domain::kNone;
constinit protocol::Turn private_turn;
constinit protocol::TicketOrder private_order;
constinit bool privately_inexact = false;
// Keeps a loose follower's threads apart where tickets do not.
constinit interpose::Lock running;

protocol::Turn& turn_of(Domain domain) {
  return domain == Domain::kRun ? the_variant.run().turn : private_turn;
}

protocol::VariantHeader& own_header() { return the_variant.arena().header(the_variant.id()); }

protocol::TicketOrder& order_of(Domain domain) {
  return domain == Domain::kRun ? own_header().order : private_order;
}

bool owes_hand_over(Replica& replica) {
  return replica.turn_held != Domain::kNone &&
         ++replica.calls_since_hand_over >= kCallsPerHandOver &&
         seldom(turn_of(replica.turn_held).may_have_waiters());
}

void start_running(Replica& replica) {
  if (!std::exchange(replica.runs, true)) running.lock();
}

void stop_running(Replica& replica) {
  if (std::exchange(replica.runs, false)) running.unlock();
}

void record_ticket(Replica& replica, Domain domain, protocol::Ticket ticket) {
  replica.turn_held = domain;
  replica.calls_in_this_turn = 0;
  replica.ring_slot().ticket_position = replica.producer().position();
  replica.ring_slot().ticket = ticket;
  replica.write(Tag::kTurn, static_cast<std::uint16_t>(domain), ticket);
}

}  // namespace

void widen_domain(Replica& replica, Domain domain) {
  if (!replica.records() || current_domain >= domain) return;
  // Taking the new turn first puts this thread's ticket before those of the threads that follow.
  replica.producer().publish();
  const protocol::Ticket ticket = turn_of(domain).take(replica.slot());
  current_domain = domain;
  yield_turn(replica);
  record_ticket(replica, domain, ticket);
}

void yield_turn(Replica& replica, bool hand_over) {
  if (!replica.records()) return;
  if (mostly(replica.turn_held != Domain::kNone)) replica.write(Tag::kYield);
  replica.producer().publish();
  give_up_turn(replica, hand_over);
}

void yield_turn_for(Replica& replica, std::uint64_t call_number) {
  yield_turn(replica, owes_hand_over(replica) || call_number == SYS_sched_yield);
}

void give_up_turn(Replica& replica, bool hand_over) {
  const Domain domain = std::exchange(replica.turn_held, Domain::kNone);
  if (seldom(domain == Domain::kNone)) return;
  if (seldom(hand_over)) replica.calls_since_hand_over = 0;
  turn_of(domain).give_up(hand_over);
}

void take_turn(Replica& replica) {
  if (!replica.records() || seldom(replica.turn_held != Domain::kNone)) return;
  for (Domain domain = current_domain; domain != Domain::kNone; domain = current_domain) {
    const protocol::Ticket ticket = turn_of(domain).take(replica.slot());
    const bool doomed = replica.process->exiting;
    if (mostly(domain == current_domain && !doomed)) return record_ticket(replica, domain, ticket);
    turn_of(domain).give_up_unused();
    while (replica.process->exiting) interpose::sys(SYS_pause);
  }
}

void pass_turn(Replica& replica) {
  yield_turn(replica, true);
  take_turn(replica);
}

bool has_had_long_turn(Replica& replica) {
  return seldom(++replica.calls_in_this_turn >= kCallsInLongTurn) ||
         seldom(replica.watch.starved_ticks != 0);
}

void offer_turn(Replica& replica) {
  const bool has_starved_others = std::exchange(replica.watch.starved_ticks, 0) != 0;
  if (seldom(has_starved_others) || owes_hand_over(replica)) apart<pass_turn>(replica);
}

bool others_await_turn(const Replica& replica) {
  return replica.turn_held != Domain::kNone && turn_of(replica.turn_held).has_waiters();
}

void recover_turn_from(std::uint32_t slot, std::uint32_t generation) {
  // The slot may have gone to a live thread by now, so the order of these two tests matters.
  if (private_turn.is_held_by(slot) && the_variant.arena().ring(slot).generation == generation)
    the_variant.arena().recover_turn(private_turn, slot);
}

void await_ticket(Replica& replica, Domain domain, protocol::Ticket ticket) {
  stop_running(replica);
  order_of(domain).await(ticket);
  if (replica.loose()) start_running(replica);
  if (domain > current_domain.load(std::memory_order_relaxed)) current_domain = domain;
  replica.turn_held = domain;
  replica.ticket = ticket;
}

void finish_ticket(Replica& replica) {
  stop_running(replica);
  if (replica.turn_held != Domain::kNone) order_of(replica.turn_held).finish(replica.ticket);
  replica.turn_held = Domain::kNone;
}

void change_ticket(Replica& replica, Domain domain, protocol::Ticket ticket) {
  if (mostly(domain == replica.turn_held && ticket == replica.ticket + 1)) {
    replica.ticket = ticket;  // No other thread comes in between.
    return;
  }
  apart<finish_ticket>(replica);
  apart<await_ticket>(replica, domain, ticket);
}

void lend_turn(Replica& replica) {
  finish_ticket(replica);
  const std::uint32_t never = 0;
  ringbuf::futex_wait(&never, never, ringbuf::kMillisecond);
  start_running(replica);
}

void regain_turn(Replica& replica) {
  if (replica.leads()) return take_turn(replica);
  if (replica.loose()) {
    if (current_domain == Domain::kNone) return;
    stop_running(replica);
    replica.backlog.tidy();
  }
  // The next frame comes after the ticket. A follower that has looked ahead has had that.
  if (!replica.loose() || replica.backlog.end() == 0) replica.next();
  if (replica.loose()) start_running(replica);
}

void restart_domain() {
  new (&private_turn) protocol::Turn;
  new (&private_order) protocol::TicketOrder;
}

void reset_domain(bool shares_memory) {
  new (&running) interpose::Lock;
  current_domain = shares_memory ? Domain::kRun : Domain::kNone;
  new (&private_turn) protocol::Turn;
  if (!the_variant.leads()) new (&private_order) protocol::TicketOrder;
}

void note_inexact_preemption(const Replica& replica) {
  privately_inexact = true;
  if (replica.turn_held == Domain::kRun) own_header().inexact = true;
}

bool follows_inexactly(const Replica& replica) {
  return privately_inexact || (replica.turn_held == Domain::kRun && own_header().inexact);
}

}  // namespace variants

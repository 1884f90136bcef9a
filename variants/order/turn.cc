#include "variants/order/turn.h"

#include <atomic>
#include <new>
#include <utility>

namespace variants {
namespace {

using protocol::Domain;
using protocol::Successor;

constexpr std::uint32_t kCallsPerHandOver = 64;
constexpr std::uint32_t kCallsInLongTurn = 64;
// One tick may come by chance, but two are a whole period apart.
constexpr std::uint32_t kTicksInLongTurn = 2;

constinit std::atomic<Domain> current_domain = Domain::kNone;
constinit protocol::Turn private_turn;
constinit protocol::TicketOrder private_order;
constinit bool privately_inexact = false;
MVX_PER_THREAD PerThread<TurnState> turns;

constinit interpose::Lock running;

// For how many of a thread's loans of the turn the same ticket has been next.
struct Standstill {
  protocol::Ticket ticket = 0;
  std::uint32_t loans = 0;
};
MVX_PER_THREAD PerThread<Standstill> standstills;
// Each takes a millisecond. A ticket's owner that only waits for a core gets one sooner as a rule.
constexpr std::uint32_t kLoansInDeadlock = 50;

protocol::Turn& turn_of(Domain domain) {
  // An index costs no jump, where a condition would for one kind of program.
  return *std::array{&private_turn, &the_variant.run().turn}[domain == Domain::kRun ? 1 : 0];
}

protocol::VariantHeader& own_header() { return the_variant.arena().header(the_variant.id()); }

protocol::TicketOrder& order_of(Domain domain) {
  return domain == Domain::kRun ? own_header().order : private_order;
}

bool owes_hand_over(Replica& replica) {
  TurnState& turn = turns.of(replica);
  return (++turn.calls_since_hand_over >= kCallsPerHandOver ||
          unlikely(turn.starved_ticks >= kTicksInLongTurn)) &&
         unlikely(may_others_await_turn(replica));
}

protocol::Ticket draw_ticket(Replica& replica, Domain domain, bool has_computed) {
  Nanoseconds waited = 0;
  const protocol::Ticket ticket = turn_of(domain).take(replica.slot(), has_computed, waited);
  if (unlikely(waited != 0)) replica.counters().turn_wait.add(waited);
  return ticket;
}

// The thread waits for another, whose next ticket comes after one of its own that it cannot get to.
// That happens after an inexact pre-emption, or if its build synchronises at another place.
void break_deadlock(const Replica& replica) {
  Standstill& standstill = standstills.of(replica);
  protocol::TicketOrder& order = order_of(current_domain);
  const protocol::Ticket next = order.next();
  if (std::exchange(standstill.ticket, next) != next || !order.has_sleepers()) standstill.loans = 0;
  if (++standstill.loans == kLoansInDeadlock) order.pass(next);
}

void record_ticket(Replica& replica, Domain domain, protocol::Ticket ticket) {
  turns.of(replica).held = domain;
  turns.of(replica).calls_in_this_turn = 0;
  replica.ring_slot().ticket_position = replica.writer.position();
  replica.ring_slot().ticket = ticket;
  replica.writer.write<frames::Turn>(ticket, static_cast<std::uint16_t>(domain));
}

}  // namespace

TurnState& turn_state(const Replica& replica) { return turns.of(replica); }

bool is_in_domain() { return current_domain != Domain::kNone; }

void start_running(Replica& replica) {
  if (!std::exchange(turns.of(replica).runs, true)) running.lock();
}

void stop_running(Replica& replica) {
  if (std::exchange(turns.of(replica).runs, false)) running.unlock();
}

void widen_domain(Replica& replica, Domain domain) {
  if (!replica.records() || current_domain >= domain) return;
  // Taking the new turn first puts this thread's ticket before those of the threads that follow.
  replica.writer.publish();
  const protocol::Ticket ticket = draw_ticket(replica, domain, false);
  current_domain = domain;
  yield_turn(replica);
  record_ticket(replica, domain, ticket);
}

void yield_turn(Replica& replica, Successor successor) {
  if (!replica.records()) return;
  if (likely(holds_turn(replica))) replica.writer.mark<frames::Yield>();
  replica.writer.publish();
  give_up_turn(replica, successor);
}

void yield_turn_for_call(Replica& replica, bool wants_hand_over) {
  yield_turn(replica, owes_hand_over(replica) || wants_hand_over ? Successor::kLongestWaiting
                                                                 : Successor::kAny);
}

void give_up_turn(Replica& replica, Successor successor) {
  const Domain domain = std::exchange(turns.of(replica).held, Domain::kNone);
  if (unlikely(domain == Domain::kNone)) return;
  if (unlikely(successor != Successor::kAny))
    turns.of(replica).calls_since_hand_over = turns.of(replica).starved_ticks = 0;
  turn_of(domain).give_up(successor);
}

void take_turn(Replica& replica, bool has_computed) {
  if (!replica.records() || unlikely(holds_turn(replica))) return;
  for (Domain domain = current_domain; domain != Domain::kNone; domain = current_domain) {
    const protocol::Ticket ticket = draw_ticket(replica, domain, has_computed);
    const bool is_meant_to_die = replica.process->exiting;
    if (likely(domain == current_domain && !is_meant_to_die))
      return record_ticket(replica, domain, ticket);
    turn_of(domain).give_up_unused();
    while (replica.process->exiting) sys(SYS_pause);
  }
}

void pass_turn(Replica& replica, bool has_computed) {
  yield_turn(replica, has_computed ? Successor::kMostUrgent : Successor::kLongestWaiting);
  take_turn(replica, has_computed);
}

bool has_had_long_turn(Replica& replica) {
  return unlikely(++turns.of(replica).calls_in_this_turn >= kCallsInLongTurn) ||
         unlikely(turns.of(replica).starved_ticks >= kTicksInLongTurn);
}

void offer_turn(Replica& replica) {
  if (owes_hand_over(replica)) out_of_line<pass_turn>(replica, false);
}

bool others_await_turn(const Replica& replica) {
  return holds_turn(replica) && turn_of(turns.of(replica).held).has_waiters();
}

bool may_others_await_turn(const Replica& replica) {
  return holds_turn(replica) && turn_of(turns.of(replica).held).may_have_waiters();
}

void recover_turn_from(std::uint32_t slot, std::uint32_t generation) {
  // The slot may have gone to a live thread by now, so the order of these two tests matters.
  if (private_turn.is_held_by(slot) && the_variant.arena().ring(slot).generation == generation)
    the_variant.arena().recover_turn(private_turn, slot);
}

void await_ticket(Replica& replica, Domain domain, protocol::Ticket ticket) {
  stop_running(replica);
  order_of(domain).await(ticket);
  if (replica.is_crossbuild()) start_running(replica);
  if (domain > current_domain.load(std::memory_order_relaxed)) current_domain = domain;
  turns.of(replica).held = domain;
  turns.of(replica).ticket = ticket;
}

void finish_ticket(Replica& replica) {
  stop_running(replica);
  if (holds_turn(replica)) {
    protocol::TicketOrder& order = order_of(turns.of(replica).held);
    const protocol::Ticket ticket = turns.of(replica).ticket;
    replica.is_crossbuild() ? order.pass(ticket) : order.finish(ticket);
  }
  turns.of(replica).held = Domain::kNone;
}

void lend_turn(Replica& replica) {
  finish_ticket(replica);
  const std::uint32_t never = 0;
  ringbuf::futex_wait(&never, never, kMillisecond);
  start_running(replica);
  break_deadlock(replica);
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
  if (turns.of(replica).held == Domain::kRun) own_header().inexact = true;
}

bool follows_inexactly(const Replica& replica) {
  return privately_inexact || (turns.of(replica).held == Domain::kRun && own_header().inexact);
}

void carry_domain(Carrier& carrier) {
  Domain domain = current_domain;
  protocol::Ticket next = private_turn.current_ticket();
  carrier.carry(domain, next);
  if (carrier.is_saving()) return;
  current_domain = domain;
  private_order.finish(next - 1);
}

void enter_domain(Domain domain) { current_domain = std::max(current_domain.load(), domain); }

}  // namespace variants

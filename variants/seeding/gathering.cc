#include "variants/seeding/gathering.h"

#include <sys/prctl.h>

#include "interpose/signals.h"
#include "interpose/vector_state.h"
#include "interpose/x86/processor_state.h"
#include "variants/engine/call.h"
#include "variants/engine/stages.h"
#include "variants/failover/keeper.h"
#include "variants/failover/thread_settings.h"
#include "variants/lockstep/agreement.h"
#include "variants/memory/fills.h"
#include "variants/memory/lone_leader.h"
#include "variants/memory/mapped_stores.h"
#include "variants/memory/new_code.h"
#include "variants/memory/write_watch.h"
#include "variants/order/turn.h"
#include "variants/seeding/capture.h"
#include "variants/sharing/detaching.h"
#include "variants/state/payload_cache.h"
#include "variants/state/shared_memory.h"

namespace variants {
namespace {

using protocol::Gathering;

MVX_PER_THREAD PerThread<ParkedThread*> parked_states;

// Some thread has run without followers, so the process has left undone what only they need.
constinit bool has_been_alone = false;
constinit bool must_watch_again = false;
constinit bool has_filled_lazily = false;

// The process does what it has left undone, as far as that takes no record.
void prepare_for_followers(Replica& replica) {
  has_filled_lazily = fills_lazily();
  for_each_sibling(replica, [](const Replica& sibling) { has_been_alone |= sibling.alone(); });
  if (!std::exchange(has_been_alone, false)) return;
  if (replica.hidden()[Hidden::kRings] < 0) make_own_rings(replica);
  rdtsc::allow_traps(possible_traps());
  prepare_lone_code(replica);
  review_mirrors(replica);
  const bool shares_memory = !interpose::address_map().with_tags().empty();
  enter_domain(shares_memory                       ? protocol::Domain::kRun
               : replica.process->thread_count > 1 ? protocol::Domain::kPrivate
                                                   : protocol::Domain::kNone);
  must_watch_again = true;
}

void stop_being_alone(Replica& replica) {
  replica.thread.prompt = false;
  replica.set_role(Role::kLeader);
  open_ring(replica);
  rdtsc::arm_required_traps(replica.thread);
  save_thread_settings(replica);
  start_keeper(replica);
}

// Returns whether the process has been captured.
bool take_part(Replica& replica) {
  const Gathering& gathering = the_variant.run().gathering;
  for (bool is_captured = false;;) {
    const std::uint32_t word = gathering.word.load(std::memory_order_acquire);
    const Gathering::Phase phase = Gathering::phase_of(word);
    if (phase == Gathering::Phase::kRunning) return is_captured;
    is_captured |= phase == Gathering::Phase::kCapture;
    if (phase == Gathering::Phase::kCapture && replica.process_slot().capturer == replica.slot()) {
      prepare_for_followers(replica);
      capture_process(replica);
    }
    replica.counters().gathered.store(word, std::memory_order_release);
    while (gathering.word.load(std::memory_order_acquire) == word)
      ringbuf::futex_wait(&gathering.word, word);
  }
}

bool awaits_follower(const Replica& replica) {
  return ringbuf::monotonic_now() < the_variant.run().awaited_until &&
         !replica.thread.process->borrows_memory;
}

void stop_at(Replica& replica, ParkedThread::Place place, bool is_held) {
  if (!the_variant.leads()) return;
  for (;;) {
    if (must_gather(replica)) park_for_snapshot(replica, place);
    if (!is_held || !awaits_follower(replica)) return;
    // The other threads need the turn in order to park.
    const bool had_turn = holds_turn(replica);
    if (had_turn && has_mirrors()) record_stores(replica);
    yield_turn(replica);
    const std::atomic<std::uint32_t>& word = the_variant.run().gathering.word;
    for (std::uint32_t seen = word; awaits_follower(replica) && !must_gather(replica); seen = word)
      ringbuf::futex_wait(&word, seen, 10 * kMillisecond);
    if (had_turn) take_turn(replica);
  }
}

}  // namespace

ParkedThread*& parked_state(const Replica& replica) { return parked_states.of(replica); }

void note_going_alone() { has_been_alone = true; }

void park_for_snapshot(Replica& replica, ParkedThread::Place place) {
  ParkedThread state{.vector_state = {},
                     .place = place,
                     .thread_pointer = interpose::thread_pointer(),
                     .timer_slack = static_cast<std::uint64_t>(sys(SYS_prctl, PR_GET_TIMERSLACK)),
                     .name = {}};
  interpose::save_own_vector_state(state.vector_state.data());
  sys(SYS_prctl, PR_GET_NAME, state.name.data());
  int is_subreaper = 0;
  sys(SYS_prctl, PR_GET_CHILD_SUBREAPER, &is_subreaper);
  replica.process_slot().is_subreaper = is_subreaper != 0;

  const interpose::SignalSet mask = interpose::block_all_signals();
  interpose::apply_real_mask(~interpose::kTrapSignals);
  stay_attached(replica);
  bool needs_turn = holds_turn(replica);
  if (needs_turn && has_mirrors()) record_stores(replica);
  yield_turn(replica);

  parked_state(replica) = &state;
  const bool is_captured = take_part(replica);
  parked_state(replica) = nullptr;

  if (is_captured && replica.alone() && the_variant.has_followers() &&
      replica.hidden()[Hidden::kRings] >= 0)
    stop_being_alone(replica);
  if (is_captured) restart_cache(replica);
  // The run may have been made ready for other builds meanwhile.
  review_features(replica);
  if (!fills_lazily() && std::exchange(has_filled_lazily, false)) must_watch_again = true;
  interpose::apply_real_mask(mask);
  needs_turn |= !settings().relaxed || must_watch_again;
  if (needs_turn) take_turn(replica);
  if (replica.records() && std::exchange(must_watch_again, false)) {
    restart_store_watch(replica);
    start_using(replica, kAllAddresses);
  }
}

void stop_before_call(Replica& replica) {
  const protocol::Entry call = as_made(replica.thread);
  stop_at(replica, ParkedThread::Place::kBeforeCall,
          is_under_lockstep(description_of(call), call.arguments));
}

void stop_after_call(Call& call, long result) {
  if (result == kNotStarted || result == kRestart || call.skippable || !call.announced) return;
  if (!call.has_set_registers) call.thread().registers.rax = result;
  stop_at(call.replica, ParkedThread::Place::kAfterCall, true);
}

}  // namespace variants

#include "variants/builds/matching.h"

#include <sys/epoll.h>

#include <utility>

#include "interpose/program_memory.h"
#include "variants/agreement.h"
#include "variants/builds/private_calls.h"
#include "variants/calls/dispatch.h"
#include "variants/divergence.h"
#include "variants/holdings.h"
#include "variants/mapped_stores.h"
#include "variants/pointers.h"
#include "variants/signal_delivery.h"

namespace variants {
namespace {

using interpose::kNotStarted;
using interpose::kRestart;
using protocol::DivergenceKind;

// Only the leader can have events for what only it has.
long keep_own_events(const Call& call, long count) {
  long kept = 0;
  for (long i = 0; i < count; ++i) {
    auto event = interpose::load<epoll_event>(call.arguments[1] + i * sizeof(epoll_event))
                     .value_or(epoll_event{});
    const std::optional<std::uint64_t> own = remembered_cookie(event.data.u64);
    if (!own) continue;
    event.data.u64 = *own;
    interpose::store(call.arguments[1] + kept++ * sizeof event, event);
  }
  return kept == 0 && call.integer(3) == -1 ? kRestart : kept;
}

// So that its private calls find what the leader's would.
void follow_to_folder(const Call& call) {
  if (call.number == SYS_chdir) sys(SYS_chdir, call.arguments[0]);
  if (call.number == SYS_fchdir) sys(SYS_chdir, holding(call.replica, call.integer(0)).name.data());
}

// Looks whether the leader goes on to make the follower's call, so that a report can offer the
// rule.
protocol::Extra find_extra(Call& call) {
  constexpr int kMostSkipped = 8;
  Backlog& backlog = call.replica.backlog;
  if (backlog.at(call.obstacle).entry.number == call.number) return protocol::Extra::kUnknown;
  int skipped = 0;
  for (Place place = call.obstacle; backlog.reach(call.replica, place);
       place = backlog.after(place)) {
    const Record& record = backlog.at(place);
    const CallClass kind = class_of(record);
    if (kind == class_of(call) && (kind == CallClass::kWrite || agrees(call, record)))
      return protocol::Extra::kLeaders;
    if (is_fence(record.entry) || kind == CallClass::kRead ||
        (record.detail & protocol::kHeld) != 0 ||
        (kind >= CallClass::kWrite && ++skipped > kMostSkipped))
      break;
    backlog.complete(call.replica, place);
  }
  return protocol::Extra::kFollowers;
}

// Says how the call differs from the record that ended the search.
[[noreturn]] void report_mismatch(Call& call) {
  // It may not have looked at the leader's records at all.
  if (call.leaders.number == protocol::kNoCall.number) diverge(call, DivergenceKind::kCall);
  call.extra = find_extra(call);
  const Record& record = call.replica.backlog.at(call.obstacle);
  call.leaders_path = {};
  for (const int i : description_of(record.entry).paths) {
    if (call.leaders_path.empty()) call.leaders_path = record.path(i);
  }
  call.data_compared = 0;
  call.replica.replay = record.frames();
  announce(call);
  diverge(call, DivergenceKind::kCall);
}

}  // namespace

void prepare_end(Call& call, bool even_if_blocked) {
  Replica& replica = call.replica;
  call.announced = true;
  if (replica.backlog.signals_are_due) {
    const int signal = body_of<protocol::Signal>(replica.next()).info.si_signo;
    if (even_if_blocked || (call.thread().signals.blocked & interpose::set_of(signal)) == 0) {
      replica.backlog.signals_are_due = false;
      replica.backlog.turns.carry_out(replica);
      return;
    }
  }
  replica.replay = plain_end();
}

void finish(Call& call, long result) {
  prepare_end(call, result == kNotStarted);
  if (result == kNotStarted) call.announced = false;
  end_call(call, result);
}

bool agrees(Call& call, const Record& record) {
  if (record.entry.number != call.number) return false;
  Replica& replica = call.replica;
  const std::uint64_t compared = replica.counters().bytes_compared.get();
  std::array<void*, 5> trial;
  call.trial = trial.data();
  call.data_compared = 0;
  replica.replay = record.frames();
  if (__builtin_setjmp(trial.data()) == 0) {
    announce(call);
    call.trial = nullptr;
    call.rest = std::exchange(replica.replay, {}).size();
    return true;
  }
  call.trial = nullptr;
  replica.replay = {};
  replica.counters().bytes_compared.add(compared - replica.counters().bytes_compared.get());
  return false;
}

void take(Call& call, Place place) {
  Backlog& backlog = call.replica.backlog;
  Record& record = backlog.at(place);
  backlog.turns.carry_out(call.replica, record.sequence);
  call.replica.replay = record.frames().last(call.rest);
  call.leaders = record.entry;
  if (has_stores_to_compare() && (record.is_held() || class_of(record) == CallClass::kStrict))
    compare_stores(call, record.sequence);
  if (record.is_held()) agree(call.replica);
  record.taken = record.whole = true;
  backlog.last_taken = record.sequence;
  if (backlog.phase == 0) backlog.phase = find_phase(call.number);
}

void run_with_leader(Call& call, Place place) {
  take(call, place);
  long result = dispatch(call);
  keep_books(call, result);
  if (result == 0) follow_to_folder(call);
  if (call.description.arguments[1].kind == syscalls::Kind::kOutEpollEvents && result > 0)
    result = keep_own_events(call, result);
  if (class_of(call) == CallClass::kRead && result > 0)
    holding(call.replica, call.integer(0)).offset += result;
  if (call.number == SYS_lseek && result >= 0)
    holding(call.replica, call.integer(0)).offset = result;
  end_call(call, result);
}

void go_on_alone(Call& call) {
  if (call.replica.backlog.signals_are_due) return finish(call, kNotStarted);
  const Rule* rule = leader_crashes(call) ? nullptr : find_answer(call);
  if (rule == nullptr) report_mismatch(call);
  finish(call, answer_by_rule(call, *rule));
}

}  // namespace variants

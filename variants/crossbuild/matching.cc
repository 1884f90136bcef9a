#include "variants/crossbuild/matching.h"

#include <sys/epoll.h>

#include <array>
#include <climits>
#include <optional>

#include "variants/crossbuild/call_rules.h"
#include "variants/crossbuild/piped_text.h"
#include "variants/descriptors/rules.h"
#include "variants/descriptors/table.h"
#include "variants/lockstep/agreement.h"
#include "variants/memory/mapped_stores.h"
#include "variants/report/differences.h"
#include "variants/report/divergence.h"

namespace variants {
namespace {

// Drops the events for descriptors that only the leader has, and gives the others the follower's
// data.
long keep_own_events(const Call& call, long count) {
  long kept = 0;
  for (long i = 0; i < count; ++i) {
    auto event =
        load<epoll_event>(call.arguments[1] + i * sizeof(epoll_event)).value_or(epoll_event{});
    const std::optional<std::uint64_t> own = remembered_cookie(event.data.u64);
    if (!own) continue;
    event.data.u64 = *own;
    store(call.arguments[1] + kept++ * sizeof event, event);
  }
  return kept == 0 && call.integer(3) == -1 ? kRestart : kept;
}

// A follower changes its folder too, so that its private calls find the files that the leader's
// would.
void follow_to_folder(const Call& call) {
  if (!call.description.does(Action::kChangeFolder)) return;
  sys(SYS_chdir, call.description.paths.contains(0)
                     ? call.path()
                     : address_of(descriptor_at(call.replica, call.integer(0)).name.data()));
}

}  // namespace

void prepare_end(Call& call, bool even_if_blocked) {
  Replica& replica = call.replica;
  call.announced = true;
  if (Backlog::of(replica).signals_are_due) {
    const int signal = next_frame(replica).as<frames::Signal>().info.si_signo;
    if (even_if_blocked || (call.thread().signals.blocked & interpose::set_of(signal)) == 0) {
      Backlog::of(replica).signals_are_due = false;
      make_deferred_turns(replica);
      return;
    }
  }
  replica.reader.reread(protocol::kPlainEnd.footprint());
}

void finish(Call& call, long result) {
  prepare_end(call, result == kNotStarted);
  if (result == kNotStarted) call.announced = false;
  end_call(call, result);
}

bool agrees(Call& call, const Record& record) {
  if (record.entry.number != call.number && Backlog::of(call.replica).attempt.difference == 0)
    return false;
  Replica& replica = call.replica;
  const std::uint64_t compared = replica.counters().bytes_compared.get();
  std::array<void*, 5> trial;
  Backlog::of(call.replica).attempt.trial = trial.data();
  call.data_compared = 0;
  call.has_other_data = false;
  replica.reader.reread(record.frames());
  if (__builtin_setjmp(trial.data()) == 0) {
    announce(call);
    Backlog::of(call.replica).attempt.trial = nullptr;
    Backlog::of(call.replica).attempt.rest = replica.reader.reread({}).size();
    return true;
  }
  Backlog::of(call.replica).attempt.trial = nullptr;
  call.has_other_data = false;
  replica.reader.reread({});
  replica.counters().bytes_compared.add(compared - replica.counters().bytes_compared.get());
  return false;
}

void end_trial(const Call& call, const Mismatch& mismatch) {
  const Backlog::Attempt& attempt = Backlog::of(call.replica).attempt;
  if (attempt.trial == nullptr ||
      (attempt.difference != 0 && !note_difference(call, mismatch, attempt.difference)))
    return;
  __builtin_longjmp(attempt.trial, 1);
}

void take(Call& call, Place place) {
  Backlog& backlog = Backlog::of(call.replica);
  Record& record = backlog.at(place);
  make_deferred_turns(call.replica, record.sequence);
  call.replica.reader.reread(record.frames().last(Backlog::of(call.replica).attempt.rest));
  call.leaders = record.entry;
  if (has_stores_to_compare() && (record.is_held() || class_of(record) == CallClass::kStrict))
    compare_stores(call, record.sequence);
  if (record.is_held()) agree(call.replica);
  record.taken = record.whole = true;
  if (class_of(record) >= CallClass::kRead) backlog.attempt.differences_in_a_row = 0;
  if (record.does(Action::kClone)) backlog.attempt.sleeps_alone = 0;
  Lookahead::of(call.replica).last_matched = record.sequence;
  if (backlog.phase == 0) backlog.phase = find_phase(call.number);
}

void run_with_leader(Call& call, Place place) {
  take(call, place);
  long result = dispatch(call);
  complete(call, result);
  if (result == 0) follow_to_folder(call);
  if (call.description.arguments[1].kind == syscalls::Kind::kOutEpollEvents && result > 0)
    result = keep_own_events(call, result);
  if (class_of(call) == CallClass::kRead && result > 0)
    descriptor_at(call.replica, call.integer(0)).offset += result;
  if (call.description.does(Action::kSeek) && result >= 0)
    descriptor_at(call.replica, call.integer(0)).offset = result;
  end_call(call, class_of(call) == CallClass::kRead ? take_piped_text(call, result) : result);
}

void describe_for_rules(const Call& call, protocol::Divergence& divergence) {
  const Backlog::Attempt& attempt = Backlog::of(call.replica).attempt;
  divergence.follows_rules = follows_rules(call.replica);
  divergence.extra = attempt.extra;
  divergence.roles_swapped = roles_are_swapped();
  copy_name(divergence.leader_path, attempt.leaders_path);
  std::array<char, PATH_MAX> path;
  if (call.description.paths.bits != 0 &&
      !failed(interpose::copy_string(path, call.arguments[*call.description.paths]))) {
    copy_name(divergence.follower_path, path.data());
  }
  if ((call.description.descriptors.bits & 1) == 0) return;
  const Descriptor& stream = descriptor_at(call.replica, call.integer(0));
  copy_name(divergence.stream_name, stream.name.data());
  divergence.stream_is_peer = stream.is_peer;
}

}  // namespace variants

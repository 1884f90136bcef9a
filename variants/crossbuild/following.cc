#include "variants/crossbuild/following.h"

#include <algorithm>
#include <array>
#include <climits>
#include <optional>
#include <span>

#include "interpose/traps.h"
#include "variants/crossbuild/backlog.h"
#include "variants/crossbuild/batches.h"
#include "variants/crossbuild/call_classes.h"
#include "variants/crossbuild/call_rules.h"
#include "variants/crossbuild/clocks.h"
#include "variants/crossbuild/matching.h"
#include "variants/crossbuild/plaintext.h"
#include "variants/crossbuild/private_calls.h"
#include "variants/crossbuild/sanitizer.h"
#include "variants/crossbuild/search.h"
#include "variants/crossbuild/stream_calls.h"
#include "variants/crossbuild/streams.h"
#include "variants/crossbuild/unmatched_calls.h"
#include "variants/descriptors/rules.h"
#include "variants/descriptors/table.h"
#include "variants/engine/exchange.h"
#include "variants/engine/stages.h"
#include "variants/order/lookahead.h"
#include "variants/order/turn.h"
#include "variants/tools/injection.h"

namespace variants {
namespace {

using protocol::Policy;
using protocol::RefusalReason;
using State = Descriptor::State;

// For a call that each build makes on its own. If the leader's next record is of the same call, the
// follower takes it, since the leader may have passed the turn there. Returns the error that has
// been injected there, kNotStarted if a signal has come first, or 0.
long keep_in_step(Call& call) {
  Replica& replica = call.replica;
  Backlog& backlog = Backlog::of(replica);
  if (!backlog.reach(replica, 0) || backlog.at(0).entry.number != call.number ||
      class_of(backlog.at(0)) > CallClass::kHint)
    return 0;
  Record& record = backlog.complete(replica, 0);
  record.taken = true;
  if (record.result == kNotStarted && backlog.signals_are_due) return record.result;
  return (record.detail & (protocol::kInjected | protocol::kForbidden)) != 0 ? record.result : 0;
}

// The leader took a signal in place of its next call. If the follower made that call first, its
// records would be out of step from then on, and a signal that the call lets in would come late.
bool signal_comes_first(const Call& call) {
  Replica& replica = call.replica;
  if (call.skippable || Backlog::of(replica).reach(replica, 0) ||
      !Backlog::of(replica).signals_are_due)
    return false;
  const int signal = next_frame(replica).as<frames::Signal>().info.si_signo;
  return (replica.thread.signals.blocked & interpose::set_of(signal)) == 0;
}

void follow_clock(Call& call) {
  Backlog& backlog = Backlog::of(call.replica);
  const auto is_same = [&](const Record& record) {
    return class_of(record) == CallClass::kClock && read_same_clock(record.entry, call.entry());
  };
  const std::optional<Place> place = Search(call, {}).find(is_same);
  if (place) backlog.complete(call.replica, *place).taken = true;
  // A record further on may belong to a later call, so its changes of turn stay deferred.
  if (place == 0) make_deferred_turns(call.replica, backlog.at(0).sequence);
  const long result = tell_time(call, place ? &backlog.at(*place) : nullptr);
  run_hooks(stage::Completed{{}, result}, call);
  finish(call, result);
}

// Whether the follower can take the descriptor that the leader's open has returned. It may still
// have an earlier file at that number.
bool is_number_free(const Call& call, const Record& record) {
  return !call.description.does(Action::kOpen) || !record.whole || failed(record.result) ||
         descriptor_at(call.replica, static_cast<int>(record.result)).state != State::kShared;
}

void follow_probe(Call& call) {
  const auto place = Search(call, {}).find(
      [&](const Record& record) { return is_number_free(call, record) && agrees(call, record); });
  if (place) return run_with_leader(call, *place);
  if (signal_comes_first(call)) return finish(call, kNotStarted);
  if (find_answer(call) != nullptr ||
      (leader_crashes(call) && call.description.returns == syscalls::Returns::kNoId))
    return go_on_alone(call);
  const std::optional<long> result = probe_privately(call);
  result ? finish(call, *result) : go_on_alone(call);
}

// For a wait that the leader's thread has not made. The thread that would end it may need the turn.
long sleep_alone(Call& call) {
  if (!call.description.does(Action::kFutex)) return 0;
  const auto has_changed = [&] { return load<int>(call.arguments[0]) != call.integer(2); };
  if (has_changed()) return -EAGAIN;
  Lookahead::of(call.replica).has_deferred_turns() ? make_deferred_turns(call.replica)
                                                   : lend_turn(call.replica);
  return has_changed() || call.arguments[3] == 0 ? 0 : -ETIMEDOUT;
}

// The leader's thread has gone on to start another, which takes its turns, while this one keeps
// going back to sleep. Left alone, it would hold up the leader until it counted as stalled.
bool sleeps_for_good(const Call& call) {
  constexpr unsigned kMostSleeps = 200;  // Of a millisecond each.
  return call.leaders.number != protocol::kNoCall.number &&
         description_of(call.leaders).does(Action::kClone) &&
         ++Backlog::of(call.replica).attempt.sleeps_alone > kMostSleeps;
}

void follow_sleep_or_wake(Call& call, CallClass kind) {
  Backlog& backlog = Backlog::of(call.replica);
  Search search(call, {});
  const auto place = search.find([&](const Record& record) {
    return class_of(record) == kind &&
           record.does(Action::kFutex) == call.description.does(Action::kFutex);
  });
  if (!place && (backlog.signals_are_due || leader_crashes(call))) return go_on_alone(call);
  if (!place && kind == CallClass::kSleep && sleeps_for_good(call))
    diverge(call, DivergenceKind::kCall);
  if (!place) return finish(call, kind == CallClass::kWake ? 0 : sleep_alone(call));
  if (kind == CallClass::kSleep) search.settle(*place);
  Record& record = backlog.complete(call.replica, *place);
  record.taken = true;
  record.for_each<frames::Output>(Record::Part::kTail, [&](std::span<const std::byte> time_left) {
    copy_to_program(call.arguments[*call.description.after_call], time_left.data(),
                    time_left.size());
  });
  finish(call, record.result);
}

// For a call on a descriptor whose use is not compared, or that is open for reading only.
std::optional<long> do_without_leader(Call& call, Policy policy) {
  if (call.description.does(Action::kOpen))
    return policy != Policy::kCompare ? std::optional(open_stand_in(call, false)) : std::nullopt;
  const Descriptor& held = descriptor_at(call.replica, call.integer(0));
  if (!call.description.does(Action::kClose))
    return policy == Policy::kIgnore ? std::optional(0L) : std::nullopt;
  if (held.state != State::kShared) return -EBADF;
  if (!held.read_only && policy == Policy::kCompare) return std::nullopt;
  const bool may_write = !held.read_only;
  settle_streams(call);
  release(call.replica, call.integer(0));
  if (may_write) descriptor_at(call.replica, call.integer(0)).state = State::kExcused;
  return 0;
}

Policy policy_for_call(const Call& call) {
  if (!call.description.does(Action::kOpen)) return policy_for(call.replica, call.entry());
  std::array<char, PATH_MAX> path;
  if (rules().empty() || failed(interpose::copy_string(path, call.arguments[1])))
    return Policy::kCompare;
  const std::uint8_t number = find_policy({-1, path.data(), false});
  if (policy_numbered(number) == Policy::kPrivate) count_hit(*rule_numbered(number));
  return policy_numbered(number);
}

// A follower may seek differently in a file that it only reads. From then on it reads that file
// itself.
void follow_seek(Call& call) {
  const auto place =
      Search(call, {}).find([&](const Record& record) { return agrees(call, record); });
  if (Stream* stream = find_stream(call.integer(0))) forget_stream(*stream);
  if (place) return run_with_leader(call, *place);
  const std::optional<long> result = leader_crashes(call) ? std::nullopt : probe_privately(call);
  if (!result) return go_on_alone(call);
  Descriptor& file = descriptor_at(call.replica, call.integer(0));
  file.is_detached = true;
  if (!failed(*result)) file.offset = *result;
  finish(call, *result);
}

void follow_strictly(Call& call, Policy policy) {
  Backlog& backlog = Backlog::of(call.replica);
  const bool is_optional = policy != Policy::kCompare;
  const bool changes_files =
      call.description.has(syscalls::kSensitive) && call.description.paths.bits != 0;
  const bool may_leave_input = call.description.has(syscalls::kWaits) ||
                               call.description.does(Action::kClose, Action::kExitProcess);
  Search search(call, {.writes = !changes_files,
                       .reads = may_leave_input && !is_optional && !is_within_batch(call),
                       .sleeps = !is_optional && may_wait_for_leader(call),
                       .is_endless = !is_optional});
  const auto place = search.find(
      [&](const Record& record) { return is_number_free(call, record) && agrees(call, record); });
  if (!place) {
    if (backlog.signals_are_due || leader_crashes(call)) return go_on_alone(call);
    std::optional<long> result = even_out_batch(call);
    if (!result) result = do_without_leader(call, policy);
    return result ? finish(call, *result) : go_on_alone(call);
  }
  if (!is_optional) search.settle(*place);
  settle_streams(call);
  if (call.description.has(syscalls::kWaits) &&
      syscalls::find_syscall(call.number).family == syscalls::Family::kDescriptor) {
    backlog.polls = true;
    backlog.attempt.is_within_batch = false;
    // After a wait, an earlier EAGAIN of the leader's no longer says that there is nothing to read.
    for (Stream& stream : all_streams()) {
      if (stream.input_end == -EAGAIN) stream.input_end.reset();
      stream.output.is_pending() ? age_output(call, stream) : stream.shortfall.reset();
    }
  }
  run_with_leader(call, *place);
}

}  // namespace

void follow_other_build(Call& call) {
  Replica& replica = call.replica;
  if (finish_privately(call)) return;
  update_rules();
  Backlog::of(replica).tidy();
  const CallClass kind = class_in_context(replica, call.entry(), call.detail);
  if (kind <= CallClass::kHint) {
    if (signal_comes_first(call)) return finish(call, kNotStarted);
    if (const long error = keep_in_step(call); error != 0) {
      if (error == kNotStarted) return finish(call, error);
      if (call.description.does(Action::kClose)) run_own(call);
      return finish(call,
                    call.description.does(Action::kClose) ? error : result_of_failure(call, error));
    }
    if (kind == CallClass::kOwn) return finish(call, run_own(call));
    run_hooks(stage::Completed{{}, 0}, call);
    return finish(call, 0);
  }
  if (is_on_private_descriptor(call)) return finish(call, run_on_private_descriptor(call));
  const Policy policy = policy_for_call(call);
  if (policy == Policy::kPrivate && call.description.does(Action::kOpen))
    return finish(call, open_stand_in(call, true));
  if ((kind == CallClass::kRead || kind == CallClass::kWrite) &&
      descriptor_at(replica, call.integer(0)).state != State::kShared) {
    return finish(call, -EBADF);
  }
  switch (kind) {
    case CallClass::kClock:
      return follow_clock(call);
    case CallClass::kProbe:
      return follow_probe(call);
    case CallClass::kWake:
    case CallClass::kSleep:
      return follow_sleep_or_wake(call, kind);
    case CallClass::kRead:
      return follow_read(call);
    case CallClass::kWrite:
      return follow_write(call);
    default:
      if (call.description.does(Action::kSeek) && descriptor_at(replica, call.integer(0)).read_only)
        return follow_seek(call);
      return follow_strictly(call, policy);
  }
}

bool match_event(Call& call) {
  Backlog& backlog = Backlog::of(call.replica);
  backlog.tidy();
  const CallClass kind = class_of(call);
  if (kind == CallClass::kOwn) {
    keep_in_step(call);
    return false;
  }
  const bool is_strict = kind == CallClass::kStrict;
  // With random bytes or plaintext of its own, the follower could not go on for long. So a call
  // that only the leader has made must not keep it from the record, though that is not noted until
  // later.
  const bool overtakes = settings().continues && (call.entry().is(protocol::Pseudo::kDetour) ||
                                                  call.entry().is(protocol::Pseudo::kPlaintext));
  Search search(
      call,
      {.writes = is_strict, .sleeps = is_strict, .is_endless = is_strict, .overtakes = overtakes});
  const auto place = search.find([&](const Record& record) { return agrees(call, record); });
  if (!place && is_strict) diverge(call, DivergenceKind::kCall);
  if (!place) return false;
  if (is_strict) search.settle(*place);
  take(call, *place);
  return true;
}

bool has_unmatched_calls(const Replica& replica) {
  const Backlog& backlog = Backlog::of(replica);
  for (Place place = 0; backlog.phase != 0 && place != backlog.end() && backlog.at(place).whole;
       place = backlog.after(place)) {
    if (!backlog.at(place).taken && class_of(backlog.at(place)) == CallClass::kStrict) return true;
  }
  return false;
}

RefusalReason find_refusal_reason(Replica& replica) {
  for (int descriptor = 0; descriptor < descriptor_table_end(); ++descriptor) {
    if (descriptor_at(replica, descriptor).is_stand_in) return RefusalReason::kPrivateCopy;
  }
  for (const Stream& stream : all_streams()) {
    if (!stream.input.empty()) return RefusalReason::kUnreadInput;
  }
  if (has_unmatched_calls(replica)) return RefusalReason::kUnmatchedCalls;
  for (const Stream& stream : all_streams()) {
    const bool is_compared =
        policy_numbered(ruled_descriptor(replica, stream.descriptor_plus_one - 1).policy_rule) ==
        Policy::kCompare;
    if (stream.output.is_pending() && is_compared) return RefusalReason::kUnmatchedOutput;
  }
  return has_unmatched_plaintext() ? RefusalReason::kUnmatchedOutput : RefusalReason::kNone;
}

void flush_own_output() {
  for (Stream& stream : all_streams()) {
    const std::string_view all = stream.output.own().text();
    std::string_view rest = interpose::after(all, all.size() - stream.output.own_pending());
    for (long sent = 0; !rest.empty() && sent >= 0; rest.remove_prefix(std::max(sent, 0L)))
      sent = sys(SYS_write, stream.descriptor_plus_one - 1, rest.data(), rest.size());
    stream.output.clear();
  }
}

void forget_pending_output() {
  for (Stream& stream : all_streams()) stream.output.clear();
  forget_plaintext();
}

void forget_streams() {
  for (Stream& stream : all_streams()) forget_stream(stream);
  forget_plaintext();
}

}  // namespace variants

#include "variants/builds/following.h"

#include <linux/futex.h>
#include <sys/epoll.h>

#include <utility>

#include "interpose/program_memory.h"
#include "variants/builds/clocks.h"
#include "variants/builds/private_calls.h"
#include "variants/builds/search.h"
#include "variants/builds/streams.h"
#include "variants/calls/dispatch.h"
#include "variants/divergence.h"
#include "variants/domain.h"
#include "variants/holdings.h"
#include "variants/pointers.h"
#include "variants/signal_delivery.h"

namespace variants {
namespace {

using interpose::kNotStarted;
using interpose::kRestart;
using protocol::DivergenceKind;
using protocol::Hindrance;
using protocol::Policy;
using State = Holding::State;

// So that a huge buffer, of which the leader sends a little at a time, is not copied each time.
constexpr std::size_t kOutputAhead = 2 * protocol::Pattern::kLongestMatch;

// Lets the call end with the signals that are due, unless it comes before they are unblocked.
void prepare_end(Call& call, bool even_if_blocked) {
  Replica& replica = call.replica;
  call.announced = true;
  if (replica.backlog.signals_are_due) {
    const int signal = body_of<protocol::Signal>(replica.next()).info.si_signo;
    if (even_if_blocked || (call.thread().signals.blocked & interpose::set_of(signal)) == 0) {
      replica.backlog.signals_are_due = false;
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

// Announces the call against a record. If they agree, the call goes on with the rest of that.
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
  call.replica.replay = record.frames().last(call.rest);
  call.leaders = record.entry;
  record.taken = record.whole = true;
  backlog.last_taken = record.sequence;
  if (backlog.phase == 0) backlog.phase = find_phase(call.number);
}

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
  if (call.number == SYS_openat && result >= 0) {
    if (const Rule* rule =
            rule_numbered(holding(call.replica, static_cast<int>(result)).policy_rule))
      count_hit(*rule);
  }
  end_call(call, result);
}

// Says how the call differs from the record that ended the search.
[[noreturn]] void report_mismatch(Call& call) {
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

// The leader has nothing like this call.
void go_on_alone(Call& call) {
  if (call.replica.backlog.signals_are_due) return finish(call, kNotStarted);
  const Rule* rule = find_answer(call);
  if (rule == nullptr) report_mismatch(call);
  finish(call, answer_by_rule(call, *rule));
}

// Where the builds are in step the leader has made the same call, and may have passed the turn.
void keep_in_step(Call& call) {
  Replica& replica = call.replica;
  Backlog& backlog = replica.backlog;
  if (!backlog.reach(replica, 0)) return;
  const Record& next = backlog.at(0);
  if (next.entry.number == call.number && class_of(next) <= CallClass::kHint)
    backlog.complete(replica, 0).taken = true;
}

void follow_clock(Call& call) {
  Backlog& backlog = call.replica.backlog;
  const auto is_same = [&](const Record& record) {
    return class_of(record) == CallClass::kClock && read_same_clock(record.entry, call.entry());
  };
  const std::optional<Place> place = Search(call, {}).find(is_same);
  if (place) backlog.complete(call.replica, *place).taken = true;
  finish(call, tell_time(call, place ? &backlog.at(*place) : nullptr));
}

// It may want a file that the leader has had at a number which is in use again.
bool is_number_free(const Call& call, const Record& record) {
  return call.number != SYS_openat || !record.whole || failed(record.result) ||
         holding(call.replica, static_cast<int>(record.result)).state != State::kShared;
}

void follow_probe(Call& call) {
  const auto place = Search(call, {}).find(
      [&](const Record& record) { return is_number_free(call, record) && agrees(call, record); });
  if (place) return run_with_leader(call, *place);
  if (const Rule* rule = find_answer(call)) return finish(call, answer_by_rule(call, *rule));
  const std::optional<long> result = probe_privately(call);
  result ? finish(call, *result) : go_on_alone(call);
}

// A thread waits that did not in the leader. What it waits for may need the turn.
long sleep_alone(Call& call) {
  if (call.number != SYS_futex) return 0;
  const auto has_changed = [&] {
    return interpose::load<int>(call.arguments[0]) != call.integer(2);
  };
  if (has_changed()) return -EAGAIN;
  lend_turn(call.replica);
  return has_changed() || call.arguments[3] == 0 ? 0 : -ETIMEDOUT;
}

void follow_sleep_or_wake(Call& call, CallClass kind) {
  Backlog& backlog = call.replica.backlog;
  Search search(call, {});
  const auto place = search.find([&](const Record& record) {
    return class_of(record) == kind &&
           (record.entry.number == SYS_futex) == (call.number == SYS_futex);
  });
  if (!place && backlog.signals_are_due) return finish(call, kNotStarted);
  if (!place) return finish(call, kind == CallClass::kWake ? 0 : sleep_alone(call));
  if (kind == CallClass::kSleep) search.settle(*place);
  Record& record = backlog.complete(call.replica, *place);
  record.taken = true;
  record.for_each(Record::Part::kTail, Tag::kOutput, [&](std::span<const std::byte> time_left) {
    interpose::copy_to_program(call.arguments[call.number == SYS_nanosleep ? 1 : 3],
                               time_left.data(), time_left.size());
  });
  finish(call, record.result);
}

auto is_on_same_stream(const Call& call, CallClass kind) {
  return [&call, kind](const Record& record) {
    return class_of(record) == kind && record.integer(0) == call.integer(0);
  };
}

void follow_write(Call& call) {
  Replica& replica = call.replica;
  const int descriptor = call.integer(0);
  const std::size_t total = size_offered(call);
  const bool ignored = policy_for(replica, call.entry()) == Policy::kIgnore;
  bool has_leader_written = false;
  for (std::size_t added = 0;;) {
    Stream& stream = stream_of(descriptor);
    const std::size_t leaders = stream.leaders.size() - stream.history;
    if (added < total && stream.ours.size() < leaders + kOutputAhead / 2) {
      const std::size_t end = std::min(total, added + leaders + kOutputAhead);
      // The leader's bytes come first, so that the follower's do not look like a difference.
      if (has_leader_written || leaders != 0 || stream.shortfall) {
        if (!add_own_output(call, stream, {std::exchange(added, end), end}))
          diverge(call, DivergenceKind::kData, 1);
        continue;
      }
    }
    if (added == total && !stream.awaits_leader() && (total != 0 || has_leader_written))
      return finish(call, static_cast<long>(total));
    if (const std::optional<long> error = std::exchange(stream.shortfall, std::nullopt)) {
      const std::size_t unsent = std::min(stream.ours.size(), added);
      stream.ours.drop_back(unsent);
      if (added > unsent || *error != 0)
        return finish(call, added > unsent ? static_cast<long>(added - unsent) : *error);
      added = 0;
    }

    Search search(call, {.writes = !ignored, .sleeps = !ignored, .is_endless = !ignored});
    if (const auto place = search.find(is_on_same_stream(call, CallClass::kWrite))) {
      if (!ignored) search.settle(*place);
      Record& record = replica.backlog.complete(replica, *place);
      record.taken = true;
      absorb_write(call, record);
      const bool was_interrupted = record.result == kRestart || record.result == kNotStarted;
      if (was_interrupted && added == 0) return finish(call, record.result);
      has_leader_written = true;
      continue;
    }
    if (added == 0 && (replica.backlog.signals_are_due || find_answer(call) != nullptr))
      return go_on_alone(call);
    // The leader may still be holding these bytes back.
    const bool readable = add_own_output(call, stream_of(descriptor), {added, total});
    return finish(call, readable ? static_cast<long>(total) : -EFAULT);
  }
}

// The follower reads further than the leader has.
void read_alone(Call& call) {
  Holding& source = holding(call.replica, call.integer(0));
  if (call.replica.backlog.signals_are_due || find_answer(call) != nullptr)
    return go_on_alone(call);
  if (source.read_only && call.number == SYS_read) {
    const syscalls::Arguments arguments{call.arguments[0], call.arguments[1], call.arguments[2],
                                        source.offset};
    Call again(call.replica, SYS_pread64, arguments, syscalls::describe(SYS_pread64, arguments));
    if (const std::optional<long> result = probe_privately(again); result && !failed(*result)) {
      source.offset += *result;
      return finish(call, *result);
    }
  }
  call.replica.backlog.polls && !source.read_only ? finish(call, -EAGAIN) : go_on_alone(call);
}

void follow_read(Call& call) {
  Replica& replica = call.replica;
  const std::size_t room = size_offered(call);
  for (;;) {
    Stream& stream = stream_of(call.integer(0));
    const bool has_input = !stream.input.empty() || stream.input_end;
    const bool wants_more =
        !has_input || (stream.input.size() < room && stream.filled_buffer && !stream.input_end);
    Search search(call, {!has_input, !has_input, !has_input, !has_input});
    const auto place =
        wants_more ? search.find(is_on_same_stream(call, CallClass::kRead)) : std::nullopt;
    if (!place && !has_input) return read_alone(call);
    if (!place) break;
    if (!has_input) search.settle(*place);
    if (!has_input && agrees(call, replica.backlog.at(*place)))
      return run_with_leader(call, *place);
    Record& record = replica.backlog.complete(replica, *place);
    record.taken = true;
    if (!has_input && (record.result == kRestart || record.result == kNotStarted))
      return finish(call, record.result);
    absorb_read(record);
  }
  const long result = give_input(call, stream_of(call.integer(0)));
  holding(replica, call.integer(0)).offset += std::max(result, 0L);
  finish(call, result);
}

// Output has to be whole before a call that depends on where it ends.
void settle_streams(Call& call) {
  const bool ends_all =
      call.number == SYS_exit_group || call.number == SYS_execve || call.number == SYS_execveat;
  const int descriptor = call.integer(call.number == SYS_dup2 || call.number == SYS_dup3 ? 1 : 0);
  const bool ends_one =
      call.number == SYS_close || call.number == SYS_dup2 || call.number == SYS_dup3;
  const bool depends =
      ends_one || call.number == SYS_lseek || call.number == SYS_fsync ||
      call.number == SYS_fdatasync ||
      (call.description.has(syscalls::kSensitive) && (call.description.descriptors.bits & 1) != 0);
  // The child of a vfork has its parent's streams.
  if (ends_all && !call.thread().process->borrows_memory) {
    for (Stream& stream : all_streams()) settle_output(call, stream);
  } else if (Stream* stream = depends ? find_stream(descriptor) : nullptr) {
    settle_output(call, *stream);
    if (ends_one || call.number == SYS_lseek) forget_stream(*stream);
  }
}

// For a call on a descriptor whose use is not compared, or that is open for reading only.
std::optional<long> do_without_leader(Call& call, Policy policy) {
  if (call.number == SYS_openat)
    return policy != Policy::kCompare ? std::optional(open_stand_in(call, false)) : std::nullopt;
  const Holding& held = holding(call.replica, call.integer(0));
  if (call.number != SYS_close) return policy == Policy::kIgnore ? std::optional(0L) : std::nullopt;
  if (held.state != State::kShared) return -EBADF;
  if (!held.read_only && policy == Policy::kCompare) return std::nullopt;
  const bool may_write = !held.read_only;
  settle_streams(call);
  release(call.replica, call.integer(0));
  if (may_write) holding(call.replica, call.integer(0)).state = State::kExcused;
  return 0;
}

Policy policy_for_call(const Call& call) {
  if (call.number != SYS_openat) return policy_for(call.replica, call.entry());
  std::array<char, PATH_MAX> path;
  if (the_variant.run().rules.count == 0 || failed(interpose::copy_string(path, call.arguments[1])))
    return Policy::kCompare;
  const std::uint8_t number = find_policy({-1, path.data(), false});
  if (policy_numbered(number) == Policy::kPrivate) count_hit(*rule_numbered(number));
  return policy_numbered(number);
}

void follow_strictly(Call& call, Policy policy) {
  Backlog& backlog = call.replica.backlog;
  const bool is_optional = policy != Policy::kCompare;
  const bool changes_files =
      call.description.has(syscalls::kSensitive) && call.description.paths.bits != 0;
  const bool may_leave_input = call.description.has(syscalls::kWaits) || call.number == SYS_close ||
                               call.number == SYS_exit_group;
  Search search(call, {.writes = !changes_files,
                       .reads = may_leave_input && !is_optional,
                       .sleeps = !is_optional,
                       .is_endless = !is_optional});
  const auto place = search.find(
      [&](const Record& record) { return is_number_free(call, record) && agrees(call, record); });
  if (!place) {
    const std::optional<long> result =
        backlog.signals_are_due ? std::nullopt : do_without_leader(call, policy);
    return result ? finish(call, *result) : go_on_alone(call);
  }
  if (!is_optional) search.settle(*place);
  settle_streams(call);
  if (call.description.has(syscalls::kWaits) &&
      syscalls::find_syscall(call.number).family == syscalls::Family::kDescriptor) {
    backlog.polls = true;
    // That there was nothing to read is old news after a wait.
    for (Stream& stream : all_streams()) {
      if (stream.input_end == -EAGAIN) stream.input_end.reset();
      if (!stream.has_output()) stream.shortfall.reset();
    }
  }
  run_with_leader(call, *place);
}

}  // namespace

void follow_loosely(Call& call) {
  Replica& replica = call.replica;
  replica.backlog.tidy();
  CallClass kind = class_in_context(replica, call.entry(), call.detail);
  if (kind <= CallClass::kHint) {
    keep_in_step(call);
    return finish(call, kind == CallClass::kOwn ? run_own(call) : 0);
  }
  if (is_on_private_descriptor(call)) return finish(call, run_on_private_descriptor(call));
  const Policy policy = policy_for_call(call);
  if (policy == Policy::kPrivate && call.number == SYS_openat)
    return finish(call, open_stand_in(call, true));
  if ((kind == CallClass::kRead || kind == CallClass::kWrite) &&
      holding(replica, call.integer(0)).state != State::kShared) {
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
      return follow_strictly(call, policy);
  }
}

bool announce_event(Call& call) {
  if (!call.replica.loose()) {
    announce(call);
    return true;
  }
  Backlog& backlog = call.replica.backlog;
  backlog.tidy();
  const CallClass kind = class_of(call);
  if (kind == CallClass::kOwn) {
    keep_in_step(call);
    return false;
  }
  const bool is_strict = kind == CallClass::kStrict;
  Search search(call, {.writes = is_strict, .sleeps = is_strict, .is_endless = is_strict});
  const auto place = search.find([&](const Record& record) { return agrees(call, record); });
  if (!place && is_strict) diverge(call, DivergenceKind::kCall);
  if (!place) return false;
  if (is_strict) search.settle(*place);
  take(call, *place);
  return true;
}

void end_without_record(Call& call) {
  prepare_end(call, false);
  end_event(call);
}

Hindrance find_hindrance(Replica& replica) {
  for (int descriptor = 0; descriptor < holdings_end(); ++descriptor) {
    if (holding(replica, descriptor).is_stand_in) return Hindrance::kPrivateCopy;
  }
  for (const Stream& stream : all_streams()) {
    if (!stream.input.empty()) return Hindrance::kUnreadInput;
  }
  const Backlog& backlog = replica.backlog;
  for (Place place = 0; backlog.phase != 0 && place != backlog.end() && backlog.at(place).whole;
       place = backlog.after(place)) {
    if (!backlog.at(place).taken && class_of(backlog.at(place)) == CallClass::kStrict)
      return Hindrance::kUnmatchedCalls;
  }
  for (const Stream& stream : all_streams()) {
    const bool is_compared =
        policy_numbered(holding(replica, stream.descriptor_plus_one - 1).policy_rule) ==
        Policy::kCompare;
    if (stream.has_output() && is_compared) return Hindrance::kUnmatchedOutput;
  }
  return Hindrance::kNone;
}

void flush_own_output() {
  for (Stream& stream : all_streams()) {
    for (long sent = 0; !stream.ours.empty() && sent >= 0;
         stream.ours.drop_front(std::max(sent, 0L))) {
      sent = sys(SYS_write, stream.descriptor_plus_one - 1, stream.ours.data(), stream.ours.size());
    }
  }
}

void forget_streams() {
  for (Stream& stream : all_streams()) forget_stream(stream);
}

}  // namespace variants

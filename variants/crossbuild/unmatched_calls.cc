#include "variants/crossbuild/unmatched_calls.h"

#include <array>
#include <climits>

#include "variants/crossbuild/call_rules.h"
#include "variants/crossbuild/matching.h"
#include "variants/crossbuild/private_calls.h"
#include "variants/crossbuild/stream_calls.h"
#include "variants/report/differences.h"

namespace variants {
namespace {

using protocol::Extra;

// After so many, with no call in common between them, the builds have parted for good.
constexpr unsigned kMostDifferencesInARow = 256;

// Whether the record is of the same call on the same descriptor.
bool is_counterpart(const Call& call, const Record& record) {
  return record.entry.number == call.number &&
         (!call.description.descriptors.contains(0) || record.integer(0) == call.integer(0));
}

// Looks whether the leader goes on to make the follower's call.
bool leader_makes_it_later(Call& call) {
  constexpr int kMostSkipped = 8;
  Backlog& backlog = Backlog::of(call.replica);
  int skipped = 0;
  for (Place place = backlog.attempt.obstacle; backlog.reach(call.replica, place);
       place = backlog.after(place)) {
    const Record& record = backlog.at(place);
    const CallClass kind = class_of(record);
    if (kind == class_of(call) &&
        (kind == CallClass::kWrite ||
         (kind == CallClass::kRead && record.integer(0) == call.integer(0)) ||
         agrees(call, record)))
      return true;
    if (is_fence(record.entry) || kind == CallClass::kRead ||
        (record.detail & protocol::kHeld) != 0 ||
        (kind >= CallClass::kWrite && ++skipped > kMostSkipped))
      break;
    backlog.complete(call.replica, place);
  }
  return false;
}

bool comes_later(Call& call) {
  Backlog::Attempt& attempt = Backlog::of(call.replica).attempt;
  attempt.is_probing = true;
  const bool is_found = leader_makes_it_later(call);
  attempt.is_probing = false;
  return is_found;
}

Extra find_extra(Call& call) {
  Backlog& backlog = Backlog::of(call.replica);
  const protocol::Entry leaders = backlog.at(backlog.attempt.obstacle).entry;
  const bool is_same_call = is_counterpart(call, backlog.at(backlog.attempt.obstacle));
  if (is_same_call && is_fence(leaders)) return Extra::kUnknown;
  if (comes_later(call)) return Extra::kLeaders;
  if (is_same_call) return Extra::kUnknown;
  return can_be_extra(call.description) ? Extra::kFollowers : Extra::kLeaders;
}

// Readies the attempt for describe_for_rules(), and returns the record that has ended the search.
Record& examine_obstacle(Call& call) {
  Backlog& backlog = Backlog::of(call.replica);
  backlog.attempt.extra = find_extra(call);
  Record& record = backlog.at(backlog.attempt.obstacle);
  backlog.attempt.leaders_path = {};
  for (const int i : description_of(record.entry).paths) {
    if (backlog.attempt.leaders_path.empty()) backlog.attempt.leaders_path = record.path(i);
  }
  return record;
}

// Says how the call differs from that record.
[[noreturn]] void report_mismatch(Call& call, const Record& record) {
  call.data_compared = 0;
  call.replica.reader.reread(record.frames());
  announce(call);
  diverge(call, DivergenceKind::kCall);
}

// The follower takes the record's result and output, though its own arguments are others.
void run_despite_arguments(Call& call, Place place) {
  const Record& record = Backlog::of(call.replica).at(place);
  std::size_t head = 0;
  bool is_in_head = true;
  protocol::for_each_frame(record.frames(), [&](const Frame& frame) {
    if (is_in_head) head += frame.footprint().size();
    if (frame.is<frames::Announced>()) is_in_head = false;
  });
  Backlog::of(call.replica).attempt.rest = record.frames().size() - head;
  call.announced = true;
  call.leaders_detail = record.detail;
  Search(call, {.writes = true, .reads = true, .sleeps = true, .is_endless = true}).settle(place);
  settle_streams(call);
  run_with_leader(call, place);
}

void add_call(protocol::Hash& key, const protocol::Entry& entry, std::string_view path) {
  const Description& row = description_of(entry);
  key.add(entry.number);
  if (has_many_differences()) return;
  for (const int i : row.used) {
    if (is_constant(row, i)) key.add(static_cast<std::uint32_t>(entry.arguments[i]));
  }
  add_shape(key, path);
}

std::uint64_t key_of(const Call& call, const Record& record) {
  const Backlog::Attempt& attempt = Backlog::of(call.replica).attempt;
  protocol::Hash key;
  key.add(static_cast<std::uint64_t>(attempt.extra));
  if (attempt.extra != Extra::kFollowers) add_call(key, record.entry, attempt.leaders_path);
  std::array<char, PATH_MAX> path;
  const bool has_path =
      call.description.paths.bits != 0 && !failed(interpose::copy_string(path, call.path()));
  if (attempt.extra != Extra::kLeaders) add_call(key, call.entry(), has_path ? path.data() : "");
  return key.value();
}

bool can_go_on(const Call& call, const Record& record) {
  Backlog::Attempt& attempt = Backlog::of(call.replica).attempt;
  if (!settings().continues || leader_crashes(call) ||
      ++attempt.differences_in_a_row > kMostDifferencesInARow)
    return false;
  if (attempt.extra == Extra::kLeaders) return !is_fence(record.entry);
  return attempt.extra == Extra::kFollowers || !call.description.does(Action::kClone);
}

// The trial finds out how the two differ, and end_trial() notes that.
void note_mismatch(Call& call, const Record& record) {
  Backlog::Attempt& attempt = Backlog::of(call.replica).attempt;
  attempt.difference = key_of(call, record);
  attempt.is_probing = true;
  if (agrees(call, record) && !note_difference(call, {DivergenceKind::kCall}, attempt.difference))
    diverge(call, DivergenceKind::kCall);
  attempt.is_probing = false;
  attempt.difference = 0;
}

}  // namespace

bool is_kept_back_by_extra_call(Call& call) {
  if (!settings().continues || call.leaders.number == protocol::kNoCall.number) return false;
  const Backlog& backlog = Backlog::of(call.replica);
  return class_of(backlog.at(backlog.attempt.obstacle)) == CallClass::kStrict && comes_later(call);
}

void go_on_alone(Call& call) {
  Backlog& backlog = Backlog::of(call.replica);
  if (backlog.signals_are_due) return finish(call, kNotStarted);
  if (const Rule* rule = leader_crashes(call) ? nullptr : find_answer(call)) {
    count_hit(*rule);
    return finish(
        call, answer_alone(call, rule->has_result ? std::optional(rule->result) : std::nullopt));
  }
  // The search may have ended before it had come to any record.
  if (call.leaders.number == protocol::kNoCall.number) diverge(call, DivergenceKind::kCall);
  const Place place = backlog.attempt.obstacle;
  if (!leader_crashes(call) && is_counterpart(call, backlog.at(place))) {
    if (const Rule* rule = find_pair(call, backlog.at(place))) {
      count_hit(*rule);
      return run_despite_arguments(call, place);
    }
  }

  Record& record = examine_obstacle(call);
  if (!can_go_on(call, record)) report_mismatch(call, record);
  note_mismatch(call, record);
  const Extra extra = std::exchange(backlog.attempt.extra, Extra::kUnknown);
  backlog.attempt.leaders_path = {};
  if (extra == Extra::kUnknown) return run_despite_arguments(call, place);
  if (extra == Extra::kLeaders) {
    // The call starts again, and this time its search gets past the record.
    record.is_waived = true;
    return finish(call, kNotStarted);
  }
  const bool is_private = call.description.has(syscalls::kMayBePrivate);
  finish(call, answer_alone(call, is_private ? std::nullopt
                                             : std::optional(made_up_result(call.description,
                                                                            call.arguments))));
}

}  // namespace variants

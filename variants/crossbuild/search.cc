#include "variants/crossbuild/search.h"

#include <span>

#include "variants/crossbuild/call_rules.h"
#include "variants/crossbuild/clocks.h"
#include "variants/crossbuild/streams.h"
#include "variants/descriptors/kinds.h"
#include "variants/descriptors/rules.h"
#include "variants/descriptors/table.h"

namespace variants {
namespace {

using protocol::Policy;
using State = Descriptor::State;

// How far a call that can do without a record looks, and how many records are kept for such calls.
constexpr unsigned kLookAhead = 512;
constexpr unsigned kMostOvertaken = 8;
constexpr std::size_t kMostInputAhead = kMiB;

int first_descriptor(const protocol::Entry& entry) {
  for (const int i : description_of(entry).descriptors) return static_cast<int>(entry.arguments[i]);
  return -1;
}

std::uint8_t policy_for_opening(const Record& record) {
  return record.does(Action::kOpen) ? find_policy({-1, record.path(1), false}) : 0;
}

void excuse_descriptors(const Replica& replica, const Record& record) {
  const auto excuse = [&](int descriptor) {
    Descriptor& made = descriptor_at(replica, descriptor);
    if (made.state == State::kAbsent) made.state = State::kExcused;
  };
  if (failed(record.result)) return;
  if (description_of(record.entry).has(syscalls::kReturnsDescriptor))
    excuse(static_cast<int>(record.result));
  if (!record.does(Action::kMakePair)) return;
  record.for_each<frames::Output>(Record::Part::kTail, [&](std::span<const std::byte> ends) {
    for (const int end :
         std::span(reinterpret_cast<const int*>(ends.data()), ends.size() / sizeof(int)))
      excuse(end);
  });
}

}  // namespace

Policy policy_for(const Replica& replica, const protocol::Entry& entry) {
  const int descriptor = first_descriptor(entry);
  // A folder's policy is not that of the paths in it, and a copy of a descriptor has to be made.
  const Description& description = description_of(entry);
  const bool applies = descriptor >= 0 && !description.does(Action::kConnect) &&
                       !description.has(syscalls::kReturnsDescriptor) &&
                       (description.paths.bits == 0 || !description.has(syscalls::kSensitive));
  return applies ? policy_numbered(ruled_descriptor(replica, descriptor).policy_rule)
                 : Policy::kCompare;
}

CallClass class_in_context(const Replica& replica, const protocol::Entry& entry,
                           std::uint16_t detail) {
  const CallClass kind = class_of(entry, detail);
  if (kind != CallClass::kRead && kind != CallClass::kWrite) return kind;
  // Datagrams must not be cut differently, and what a process sends itself may hold its pointers,
  // so both are matched call by call. A wake-up is too short for a pointer.
  const int descriptor = first_descriptor(entry);
  const bool is_wake_up = description_of(entry).arguments[1].is(syscalls::Kind::kData) &&
                          entry.arguments[2] < sizeof(Address);
  return descriptor_at(replica, descriptor).datagrams ||
                 (!is_wake_up && is_pipe_to_self(replica, descriptor))
             ? CallClass::kStrict
             : kind;
}

bool Search::concerns_follower(const Record& record) const {
  if (class_of(record) == CallClass::kOwn) return false;
  for (const int i : description_of(record.entry).descriptors) {
    if (record.integer(i) < 0) continue;
    const Descriptor& held = descriptor_at(call_.replica, record.integer(i));
    if (held.is_detached && (class_of(record) == CallClass::kRead || record.does(Action::kSeek)))
      return false;
    const bool is_bad = held.state == State::kAbsent && class_of(call_) == CallClass::kStrict &&
                        call_.number == record.entry.number &&
                        call_.integer(i) == record.integer(i);
    if (!is_bad && (held.state != State::kShared || record.sequence <= held.since)) return false;
  }
  return true;
}

// For a record about a descriptor that only the leader has, which is either open for reading only
// or made by a call that a rule covers. The first kind can still be used to change files.
bool Search::is_excused(const Record& record) const {
  const Description& description = description_of(record.entry);
  if (class_of(record) != CallClass::kStrict || !description.has(syscalls::kSensitive)) {
    return !record.does(Action::kDuplicateOnto);
  }
  const State state = descriptor_at(call_.replica, first_descriptor(record.entry)).state;
  return state == State::kExcused || state == State::kReserved || state == State::kPrivate;
}

bool Search::can_pass_own_descriptor(Place place) {
  Replica& replica = call_.replica;
  const protocol::Entry entry = backlog_.at(place).entry;
  const Description& row = description_of(entry);
  const bool is_free = backlog_.phase != 0 || policy_for(replica, entry) == Policy::kIgnore;
  switch (class_in_context(replica, entry, 0)) {
    case CallClass::kWrite:
      if (!reach_.writes && !is_free) return false;
      if (!is_matched_beforehand(call_, backlog_.at(place))) return false;
      backlog_.complete(replica, place).taken = true;
      absorb_write(call_, backlog_.at(place));
      return true;
    case CallClass::kRead: {
      const int descriptor = first_descriptor(entry);
      if (!reach_.reads && !descriptor_at(replica, descriptor).read_only) return false;
      // Input that has been taken in no longer says where the turn passes.
      const bool has_room =
          stream_of(descriptor).input.size() <= kMostInputAhead && !holds_turn(replica);
      if (!reach_.is_endless && !has_room) return false;
      backlog_.complete(replica, place).taken = true;
      absorb_read(backlog_.at(place));
      return true;
    }
    case CallClass::kSleep:
      return reach_.sleeps;
    case CallClass::kStrict:
      if (Descriptor& file = descriptor_at(replica, first_descriptor(entry)); file.read_only) {
        if (row.does(Action::kDuplicate, Action::kControl, Action::kSetDescriptorFlags))
          return true;
        if (row.does(Action::kSeek) && reach_.is_endless) return file.is_detached = true;
      }
      // The number of a descriptor that the follower still has must not be used again.
      return !row.does(Action::kClose) && policy_for(replica, entry) == Policy::kIgnore;
    default:
      return true;
  }
}

bool Search::can_pass(Place place) {
  const Record& record = backlog_.at(place);
  if ((record.detail & protocol::kCrash) != 0) return false;
  if (record.is_waived) return true;
  if (policy_numbered(policy_for_opening(record)) != Policy::kCompare) return true;
  if (concerns_follower(record) ? can_pass_own_descriptor(place) : is_excused(record)) return true;
  return !is_fence(backlog_.at(place).entry) && find_skip(call_.replica, place) != nullptr;
}

bool Search::get_past(Place place) {
  call_.leaders = backlog_.at(place).entry;
  call_.leaders_detail = backlog_.at(place).detail;
  backlog_.attempt.obstacle = place;
  const bool is_own = class_of(backlog_.at(place)) <= CallClass::kHint;
  if (is_own) backlog_.complete(call_.replica, place).taken = true;
  if (is_own) return true;
  if (++passed_ > kLookAhead && backlog_.phase == 0) {
    if (!reach_.is_endless) return false;
    if (!can_pass(place)) return false;
    if (!backlog_.at(place).taken) drop(place);
    return true;
  }
  if (can_pass(place)) return true;
  if (reach_.overtakes && !is_fence(call_.leaders) && !backlog_.at(place).is_held() &&
      ++overtaken_ <= kMostOvertaken)
    return true;
  const Rule* phase = phase_numbered(backlog_.phase);
  if (phase == nullptr || backlog_.at(place).is_held() || is_fence(call_.leaders) ||
      call_.leaders.number == phase->call.number || backlog_.at(place).does(Action::kClose)) {
    return false;
  }
  has_overtaken_ = true;
  return true;
}

Place Search::move_on(Place place) {
  backlog_.complete(call_.replica, place);
  return backlog_.after(place);
}

void Search::drop(Place place) {
  Replica& replica = call_.replica;
  const Record& record = backlog_.complete(replica, place);
  backlog_.at(place).taken = true;
  if (class_of(record) == CallClass::kClock) note_time(record);
  if (!concerns_follower(record)) {
    Descriptor& closed =
        descriptor_at(replica, record.does(Action::kClose) ? record.integer(0) : -1);
    if (closed.state == State::kExcused) closed.state = State::kAbsent;
    if (is_excused(record)) return;
  }
  const std::uint8_t policy = policy_for_opening(record);
  const Rule* rule = policy_numbered(policy) != Policy::kCompare ? rule_numbered(policy)
                                                                 : find_skip(replica, place);
  if (rule == nullptr && !record.is_waived) return;
  if (rule != nullptr) count_hit(*rule);
  excuse_descriptors(replica, record);
}

void Search::settle(Place place) {
  make_deferred_turns(call_.replica, backlog_.at(place).sequence);
  if (const Rule* phase = phase_numbered(backlog_.phase)) {
    if (has_overtaken_) count_hit(*phase);
    if (call_.number != phase->call.number &&
        !call_.description.does(Action::kExitProcess, Action::kExec))
      return;
    backlog_.phase = 0;
    reach_.writes = true;
  }
  for (Place before = 0; before != place; before = backlog_.after(before)) {
    if (backlog_.at(before).taken) continue;
    // Whatever was overtaken in a phase has to have been made by its end.
    const Search::Reach all{true, true, true, true};
    if (!Search(call_, all).get_past(before)) diverge(call_, DivergenceKind::kCall);
    if (!backlog_.at(before).taken) drop(before);
  }
}

}  // namespace variants

#include "variants/scheduling/point_search.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>

#include "interpose/protection.h"
#include "interpose/rewriter.h"
#include "interpose/x86/breakpoint.h"
#include "interpose/x86/processor_state.h"
#include "variants/scheduling/point_match.h"
#include "variants/scheduling/undo_log.h"

namespace variants {
namespace {

using interpose::Breakpoint;
using interpose::Condition;
using interpose::Event;

// How many times the leader's processor time it may take, since the breakpoint slows it down.
// A try that can be undone has less. So has looking ahead, which is often in vain, and nearly
// always once a counter has had the leader's value.
constexpr std::uint32_t kSlowdown = 24;
constexpr std::uint32_t kSlowdownOfTry = 8;
constexpr std::uint32_t kSlowdownPastCounter = 2;
// A tick that comes in the monitor is not counted, so visits are.
constexpr std::uint64_t kVisitsPerTick = 1 << 16;
constexpr std::uint32_t kLastAttempt = 3;
// The kernel's time for a fault counts as the program's, so it is allowed for. There is a limit, or
// a search with a fault at every round would never end.
constexpr std::size_t kFaultsPerTick = 256;
constexpr std::size_t kMostTicksForFaults = 256;

// Only the thread with the turn searches, so an address space needs just one of these.
struct PointSearch {
  enum class Phase : std::uint8_t { kSearching, kLookingAhead, kReturning };

  Range code;
  std::atomic<std::uint64_t>* tick_count;
  Phase phase;
  std::uint32_t attempt;
  std::uint32_t leaders_ticks;
  std::uint32_t ticks;
  std::uint64_t faults;
  bool is_out_of_time;
  bool tests_counter;

  // The visits at which the conditions have held: all so far, that at which the undo log began, and
  // the best.
  std::uint64_t visits;
  std::uint64_t first_logged;
  std::uint64_t best_visit;
  std::uint32_t fewest_mismatches;
  std::optional<std::uint64_t> earlier_state;  // A digest.
  // The pages of the site, if the program can write them. Then they are read-only meanwhile.
  Range writable_code;
  bool is_lifted;  // For one store to those.
};
using Phase = PointSearch::Phase;

constinit PointSearch search{};
// After one miss the next is likely, and a follower that takes long over each would seem to hang.
constinit bool has_missed = false;
constinit Breakpoint breakpoint;
constinit PointMatch match;

void protect_code(int protection) {
  if (search.writable_code.size() != 0) interpose::protect_pages(search.writable_code, protection);
}

// The program may be about to generate the code, so this is tried again after each store to it.
void insert_breakpoint() {
  protect_code(PROT_READ | PROT_EXEC);
  breakpoint.insert();
  search.is_lifted = false;
}

void lift_breakpoint() {
  breakpoint.lift();
  protect_code(PROT_READ | PROT_WRITE | PROT_EXEC);
  search.is_lifted = true;
}

// Which of the leader's conditions an attempt tests. The last has them all again, and more time.
std::span<const protocol::ExactPoint::Condition> conditions_of_attempt() {
  const protocol::ExactPoint& point = match.point();
  const auto all =
      std::span(point.conditions)
          .first(std::min<std::size_t>(point.condition_count, point.conditions.size()));
  return search.attempt == 1   ? all.first((all.size() + 3) / 4)
         : search.attempt == 2 ? all.subspan(all.size() / 2)
                               : all;
}

bool prepare_breakpoint() {
  std::array<Condition, Breakpoint::kMaxConditions> conditions;
  std::size_t count = 0;
  for (const protocol::ExactPoint::Condition& recorded : conditions_of_attempt()) {
    Condition& condition = conditions[count] = std::bit_cast<Condition>(recorded);
    condition.where = the_variant.from_leader(condition.where);
    if (condition.source != Condition::Source::kMemory || load<std::uint64_t>(condition.where))
      ++count;
  }
  return breakpoint.prepare(search.code.start,
                            std::span(match.point().code).first(search.code.size()),
                            std::span(conditions).first(count));
}

bool begin_attempt(Replica& replica) {
  search.ticks = search.visits = 0;
  search.is_out_of_time = false;
  search.tests_counter = match.point().has_counter && search.attempt % kLastAttempt == 0;
  if (!prepare_breakpoint()) return false;
  if (search.attempt != kLastAttempt && !start_undo_log(replica, search.writable_code))
    search.attempt = kLastAttempt;
  insert_breakpoint();
  return true;
}

SearchStep end_search(Thread& thread, SearchStep result) {
  interpose::stop_stepping(thread);
  thread.registers.rip =
      breakpoint.original_of(thread.registers.rip).value_or(thread.registers.rip);
  lift_breakpoint();
  end_undo_log();
  breakpoint.remove();
  searching_thread = nullptr;
  thread.tick_count = search.tick_count;
  has_missed = result != SearchStep::kArrived;
  return result;
}

SearchStep arrive(Thread& thread) {
  end_search(thread, SearchStep::kArrived);
  // The program has no use for them, but a signal's frame would show them.
  constexpr std::uint64_t kStatusFlags = 0x8d5;
  if (interpose::are_flags_dead(std::span(match.point().code).first(search.code.size())))
    thread.registers.rflags =
        (thread.registers.rflags & ~kStatusFlags) | (match.point().flags & kStatusFlags);

  match.accept(thread);
  return SearchStep::kArrived;
}

SearchStep pass_breakpoint(Thread& thread) {
  thread.registers.rip = breakpoint.copy_of(thread.registers.rip).value_or(thread.registers.rip);
  return SearchStep::kGoesOn;
}

// There is no point in going further.
SearchStep turn_back(Replica& replica, SearchStep otherwise) {
  Thread& thread = replica.thread;
  if (search.phase != Phase::kLookingAhead && search.attempt == kLastAttempt)
    return end_search(thread, otherwise);
  interpose::stop_stepping(thread);
  lift_breakpoint();
  undo(replica);
  thread.event = Event::kBreakpoint;
  if (search.phase == Phase::kSearching) {
    breakpoint.remove();
    ++search.attempt;
    return begin_attempt(replica) ? SearchStep::kGoesOn : end_search(thread, SearchStep::kGaveUp);
  }
  if (search.best_visit == search.first_logged) return arrive(thread);
  search.phase = Phase::kReturning;
  search.visits = search.first_logged;
  search.ticks = 0;
  search.is_out_of_time = false;
  insert_breakpoint();
  return pass_breakpoint(thread);
}

// Returns false if there can be no undo log.
bool look_ahead(Replica& replica) {
  if (search.writable_code.size() != 0) lift_breakpoint();
  end_undo_log();
  search.attempt = kLastAttempt;
  const bool is_logged = start_undo_log(replica, search.writable_code);
  if (search.is_lifted) insert_breakpoint();
  search.phase = Phase::kLookingAhead;
  search.first_logged = search.visits;
  return is_logged;
}

std::uint64_t allowed_ticks() {
  const bool is_in_loop = match.point().is_in_loop;
  const std::uint64_t ticks = search.leaders_ticks + 1UL;
  if (search.phase == Phase::kLookingAhead)
    return ticks * (search.tests_counter && !is_in_loop ? kSlowdownPastCounter : kSlowdownOfTry);
  // A short loop is slowed down the most, so its first try must not be taken for a miss too soon.
  const bool needs_all_time = search.attempt == kLastAttempt || (search.attempt == 0 && is_in_loop);
  return needs_all_time && !has_missed ? (ticks + 1) * kSlowdown : ticks * kSlowdownOfTry;
}

void count_tick() {
  if (is_undo_log_full() && search.phase == Phase::kSearching) {
    search.faults += logged_page_count();
    end_undo_log();
    if (!search.is_lifted) protect_code(PROT_READ | PROT_EXEC);
    search.attempt = kLastAttempt;
  }
  const std::uint64_t allowed =
      allowed_ticks() +
      std::min((search.faults + logged_page_count()) / kFaultsPerTick, kMostTicksForFaults);
  search.is_out_of_time |= ++search.ticks > allowed || is_undo_log_full();
}

// A thread that only waits comes back to the same state, and will never come closer. That is looked
// for less and less often.
bool goes_in_circles(const Thread& thread) {
  constexpr std::uint64_t kLongestCircle = 8;
  const std::uint64_t visits = search.visits - search.first_logged;
  const std::uint64_t since_look = visits - std::bit_floor(visits);
  if (visits < 4 * kLongestCircle || since_look > kLongestCircle) return false;
  const std::optional<std::uint64_t> state = digest_of_logged_state(thread);
  if (since_look == 0) search.earlier_state = state;
  return since_look != 0 && state && state == search.earlier_state;
}

SearchStep visit(Replica& replica) {
  Thread& thread = replica.thread;
  if (++search.visits == search.best_visit && search.phase == Phase::kReturning)
    return arrive(thread);
  if (search.phase != Phase::kReturning) {
    if (const auto fewer = match.count_if_fewer(thread, search.fewest_mismatches)) {
      search.fewest_mismatches = *fewer;
      search.best_visit = search.visits;
      // The faults of an undo log may have taken long, but a search that comes closer gets more
      // time.
      search.ticks = std::min(search.ticks, search.leaders_ticks);
      search.is_out_of_time = false;

      if (match.is_conclusive() || (search.phase == Phase::kSearching && !look_ahead(replica)))
        return arrive(thread);
    }
  }
  if (search.visits % kVisitsPerTick == 0) count_tick();
  search.is_out_of_time |= search.phase == Phase::kLookingAhead && goes_in_circles(thread);
  return search.is_out_of_time ? turn_back(replica, SearchStep::kGaveUp) : pass_breakpoint(thread);
}

// A thread in the midst of a stub is stepped out of it first.
SearchStep stop_if_out_of_time(Replica& replica) {
  Thread& thread = replica.thread;
  if (!search.is_out_of_time || interpose::is_at_stub(thread)) {
    if (!search.is_lifted) interpose::stop_stepping(thread);
  } else if (breakpoint.original_of(thread.registers.rip)) {
    return turn_back(replica, SearchStep::kGaveUp);
  } else {
    interpose::start_stepping(thread);
  }
  return SearchStep::kGoesOn;
}

// Returns whether the breakpoint has caused the fault.
bool claim_fault(Thread& thread) {
  const siginfo_t& info = thread.fault.info;
  ++search.faults;
  if (info.si_signo == SIGILL && breakpoint.copy_of(thread.registers.rip)) {
    pass_breakpoint(thread);
    return true;
  }
  if (info.si_signo != SIGSEGV || search.is_lifted ||
      !search.writable_code.contains(address_of(info.si_addr)))
    return false;
  lift_breakpoint();
  interpose::start_stepping(thread);
  return true;
}

}  // namespace

void note_point_frame(const Frame& frame) {
  if (frame.is_whole<frames::Point>()) match.set_point(frame.as<frames::Point>());
  if (frame.is<frames::Digests>()) match.add_digests(frame.as<frames::Digests>());
}

void start_search(Replica& replica, const protocol::Preemption& preemption) {
  const protocol::ExactPoint& point = match.point();
  const Address site = the_variant.from_leader(preemption.address);
  search = {};
  search.code = {site, site + std::min<std::size_t>(point.code_size, point.code.size())};
  search.leaders_ticks = preemption.ticks;
  search.fewest_mismatches = UINT32_MAX;
  const bool is_sure = point.condition_count < 2 || !the_variant.layouts_differ();
  search.attempt = is_sure || has_missed ? kLastAttempt : 0;

  const interpose::Mapping* mapping = interpose::address_map().find(site);
  if (mapping == nullptr || (mapping->attributes.protection & PROT_EXEC) == 0 ||
      !mapping->range.contains(search.code))
    return;
  if ((mapping->attributes.protection & PROT_WRITE) != 0)
    search.writable_code = interpose::pages_of(site, search.code.size());
  // This follower may have rewritten a site that the leader had not.
  if (interpose::has_patch_in(search.code)) interpose::withdraw_from(search.code);
  if (!begin_attempt(replica)) return;
  searching_thread = &replica;
  // A search has its own limit, so the coordinator must not take its time for a stall.
  search.tick_count = std::exchange(replica.thread.tick_count, nullptr);
}

SearchStep continue_search(Replica& replica) {
  switch (replica.thread.event) {
    case Event::kBreakpoint:
      return visit(replica);
    case Event::kTick:
      count_tick();
      return stop_if_out_of_time(replica);
    case Event::kStep:
      if (search.is_lifted) insert_breakpoint();
      return stop_if_out_of_time(replica);
    case Event::kLockEntry:
    case Event::kPause:
      return SearchStep::kGoesOn;
    case Event::kFault:
      if (claim_fault(replica.thread)) return SearchStep::kGoesOn;
      [[fallthrough]];
    default:
      return turn_back(replica, SearchStep::kOverran);
  }
}

}  // namespace variants

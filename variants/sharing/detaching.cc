#include "variants/sharing/detaching.h"

#include <algorithm>
#include <utility>

#include "interpose/x86/processor_state.h"
#include "variants/engine/reading.h"
#include "variants/engine/signal_delivery.h"
#include "variants/memory/mapped_stores.h"
#include "variants/memory/mirrors.h"
#include "variants/memory/write_watch.h"
#include "variants/sharing/eligibility.h"

namespace variants {
namespace {

using interpose::Event;
using protocol::AccessChange;
using protocol::Claim;
using Place = protocol::Preemption::Place;

// A process earns credit by running detached, and spends it on what that costs, in units of about
// one fault. A tick is as long as 200 of those, so it may lose a quarter of its time.
constexpr int kCreditPerTick = 50;
constexpr int kMostCredit = 400;
constexpr int kCostOfConflict = 12;
constexpr int kCostOfAttaching = 8;
// For how many ticks it stays attached once the credit has run out. That doubles each time.
constexpr std::uint32_t kShortestRest = 16;
constexpr std::uint32_t kLongestRest = 4096;

// After this many accesses to contended pages within a tick or so, it keeps the lease.
constexpr std::uint32_t kAccessesToKeep = 4;
constexpr std::size_t kLargestLease = 256 * kMiB;
// A process whose leases are in demand looks this often whether one is wanted, for this many ticks.
constexpr Nanoseconds kGlancePeriod = 250 * kMicrosecond;
constexpr std::uint32_t kTicksOfGlancing = 32;

struct OwnLease {
  std::uint32_t id;
  Range range;
  bool is_for_one_instruction;
};

// Only a process with one thread detaches.
struct Detachment {
  int debt;  // How much less than the most credit it has.
  std::uint32_t rest;
  std::uint32_t rest_left;
  std::uint32_t glancing_left;
  unsigned lease_doublings;
  std::array<std::uint32_t, 2> contended_accesses;  // Reads and writes.
  std::array<OwnLease, protocol::LeaseTable::kMaxLeases> leases;
  std::size_t lease_count;
  // These two are kept in all variants.
  int faulting_access;  // A PROT_ bit, if the last denied access was for want of a lease.
  bool runs_one_instruction;
};
constinit Detachment own{};
constinit bool shares_address_space = false;

void change_access(Replica& replica, Range range, int allowed,
                   bool is_for_one_instruction = false) {
  limit_access(replica, range, allowed);
  if (replica.records()) {
    replica.writer.write<frames::Access>(
        {range.start, range.end, static_cast<std::uint32_t>(allowed), is_for_one_instruction});
  }
  own.runs_one_instruction |= is_for_one_instruction;
}

// From here on, others may take its leases without asking.
void stop_running_detached(Replica& replica) {
  if (!replica.ring_slot().runs_detached) return;
  interpose::stop_glances(replica.thread);
  take_turn(replica);
  replica.ring_slot().runs_detached = false;
  if (has_mirrors()) record_stores(replica);
  if (!give_up_wanted_leases(replica)) return;
  own.debt += kCostOfConflict;
  own.lease_doublings = 0;
  own.glancing_left = kTicksOfGlancing;
}

void end_access_limits(Replica& replica) {
  if (!access_is_limited) return;
  interpose::stop_glances(replica.thread);
  if (replica.leads()) replica.ring_slot().runs_detached = false;
  change_access(replica, kAllAddresses, kAnyAccess);
  own.lease_count = 0;
  own.runs_one_instruction = false;
}

void attach(Replica& replica) {
  if (!access_is_limited) return;
  stop_running_detached(replica);
  give_up_all_leases(replica);
  end_access_limits(replica);
  own.debt += kCostOfAttaching;
}

void close_lost_leases(Replica& replica) {
  const auto lost = std::ranges::remove_if(
      std::span(own.leases).first(own.lease_count), [&](const OwnLease& lease) {
        if (lease.is_for_one_instruction && !own.runs_one_instruction) give_up_lease(lease.id);
        if (is_lease_in_force(lease.id)) return false;
        change_access(replica, lease.range, PROT_NONE);
        return true;
      });
  own.lease_count -= lost.size();
}

// The more it has leased without a conflict, the more it asks for.
Claim widen(const Replica& replica, const Claim& page, const interpose::Mapping& mapping) {
  const std::size_t size = std::min(4 * kPageSize << own.lease_doublings, kLargestLease);
  if (size < kLargestLease) ++own.lease_doublings;
  Claim wanted = page;
  wanted.start = std::max(interpose::align_down(page.start, size),
                          mapping.range.start - mapping.attributes.origin);
  wanted.end = std::min(align_up(page.end, size), mapping.range.end - mapping.attributes.origin);
  return trim_claim(replica, wanted, page);
}

void lease_page(Replica& replica, Address address, bool writes) {
  const interpose::Mapping mapping = *interpose::address_map().find(address);
  const Address origin = mapping.attributes.origin;
  const std::uint64_t offset = interpose::align_down(address - origin);
  const Claim page{mapping.attributes.tag, writes, offset, offset + kPageSize};
  ++own.debt;
  if (clear_the_way(replica, page)) {
    own.debt += kCostOfConflict;
    own.lease_doublings = 0;
  }
  close_lost_leases(replica);

  std::uint32_t& accesses = own.contended_accesses[writes ? 1 : 0];
  const bool is_brief = is_contended(page) && ++accesses < kAccessesToKeep;
  // Having kept one, it has nothing to count for a while.
  if (accesses == kAccessesToKeep) accesses *= kTicksOfGlancing * kTicksOfGlancing;
  const Claim claim = is_contended(page) ? page : widen(replica, page, mapping);
  const std::optional<std::uint32_t> id =
      own.lease_count < own.leases.size() ? add_lease(replica, claim) : std::nullopt;
  if (!id) return attach(replica);
  const Range range{origin + claim.start, origin + claim.end};
  own.leases[own.lease_count++] = {*id, range, is_brief};
  change_access(replica, range, writes ? PROT_READ | PROT_WRITE : PROT_READ, is_brief);
  // Pages cannot be sent to followers without the turn.
  if (has_mirrors()) reveal_to_kernel(replica, range.start, range.size());
}

// A fault for want of a lease, or with none the step after a lease for one instruction. Either is
// recorded as a pre-emption, which is exact since followers have the same event.
void record_lease_event(Replica& replica, int access) {
  Thread& thread = replica.thread;
  if (replica.follows()) {
    if (!next_is<frames::Preempted>(replica))
      diverge(make_pseudo_call(replica),
              {.kind = DivergenceKind::kCall,
               .reason = "it has used shared memory where the leader has not"});
    // It has missed an exact point on the way here, and faults again afterwards.
    if (next_frame(replica).as<frames::Preempted>().place != Place::kLease)
      note_inexact_preemption(replica);
    replica.reader.pop();
  } else {
    replica.writer.write<frames::Preempted>({thread.registers.rip, 0, 0, Place::kLease, {}});
    stop_running_detached(replica);
    if (access != 0)
      lease_page(replica, address_of(thread.fault.info.si_addr), access == PROT_WRITE);
  }
  end_record(replica);
  if (own.runs_one_instruction) interpose::start_stepping(thread);
}

bool may_detach(const Replica& replica) {
  return !shares_address_space && own.rest_left == 0 && can_run_detached(replica);
}

}  // namespace

void consider_detaching(Replica& replica) {
  // One tick at which others wait may be chance.
  constexpr std::uint32_t kTicksToDetach = 2;
  if (access_is_limited) {
    own.debt = std::max(own.debt - kCreditPerTick, 0);
    if (own.debt == 0 && own.rest != 0) --own.rest;
    if (own.glancing_left != 0) --own.glancing_left;
    for (std::uint32_t& accesses : own.contended_accesses) accesses /= 2;
  } else if (own.rest_left != 0) {
    --own.rest_left;
  } else if (turn_state(replica).held == protocol::Domain::kRun &&
             turn_state(replica).starved_ticks >= kTicksToDetach && may_detach(replica)) {
    seeks_parallelism = true;
  }
}

void note_lease_fault(int access) { own.faulting_access = access; }

void stay_attached(Replica& replica) {
  end_access_limits(replica);
  own.rest_left = std::max(own.rest_left, kShortestRest);
}

bool SharingHooks::handle_event(Replica& replica) {
  const Event event = replica.thread.event;
  const siginfo_t& fault = replica.thread.fault.info;
  const bool is_denied =
      event == Event::kFault && fault.si_signo == SIGSEGV && fault.si_code == SEGV_ACCERR;
  const int access = is_denied ? own.faulting_access : 0;
  if (access != 0 || (event == Event::kStep && own.runs_one_instruction)) {
    interpose::stop_stepping(replica.thread);
    // An instruction that needs two pages keeps the first meanwhile.
    own.runs_one_instruction &= access != 0;
    // A handover may restart the event, and has then ended the limits.
    if (access_is_limited) record_lease_event(replica, access);
    return true;
  }
  if (!access_is_limited || is_from_timer(replica.thread) || event == Event::kPause ||
      event == Event::kLockEntry)
    return false;
  own.runs_one_instruction = false;
  // Followers change their access only with a record, and not every detour makes one.
  if (!replica.records() || event == Event::kDetourEntry) return false;
  stop_running_detached(replica);
  if (event != Event::kCall && event != Event::kRdtsc && event != Event::kRdtscp) {
    attach(replica);
    clear_own_mappings(replica, false);
  }
  return false;
}

void SharingHooks::prepare_event(Replica& replica) {
  if (!access_is_limited || replica.thread.event != Event::kDetourEntry) return;
  attach(replica);
  clear_own_mappings(replica, false);
}

void SharingHooks::prepare_call(Call& call) {
  Replica& replica = call.replica;
  const bool writes_mirror =
      call.description.has(syscalls::kWritesFile) && is_mirrored(replica, call.integer(0));
  if (access_is_limited && !writes_mirror && !may_use_shared_memory(call)) return;
  attach(replica);
  if (writes_mirror) widen_domain(replica, protocol::Domain::kRun);
  if (turn_state(replica).held == protocol::Domain::kRun)
    clear_own_mappings(replica, writes_mirror);
}

void SharingHooks::resume_call(Call& call) {
  if (!access_is_limited && turn_state(call.replica).held == protocol::Domain::kRun)
    clear_own_mappings(call.replica, false);
}

bool SharingHooks::prepare_to_run(Call& call) {
  Replica& replica = call.replica;
  stop_running_detached(replica);
  if (turn_state(replica).held != protocol::Domain::kRun) return false;
  if (own.debt > kMostCredit) {
    own.rest_left = own.rest = std::clamp(2 * own.rest, kShortestRest, kLongestRest);
    own.debt = kMostCredit / 2;
  }

  if (!seeks_parallelism || call.ends_thread || call.skippable || !may_detach(replica)) {
    attach(replica);
    seeks_parallelism = false;
    clear_own_mappings(replica, false);
    return false;
  }
  if (!access_is_limited) {
    give_up_all_leases(replica);
    change_access(replica, kAllAddresses, PROT_NONE);
  }
  close_lost_leases(replica);
  if (own.runs_one_instruction) return false;
  replica.ring_slot().runs_detached = true;
  if (own.glancing_left != 0 && own.lease_count != 0)
    interpose::start_glances(replica.thread, kGlancePeriod);
  return true;
}

void SharingHooks::on(stage::Passing& at, Replica& replica) {
  if (!at.frame.is_whole<frames::Access>() || replica.is_crossbuild()) return;
  const AccessChange change = at.frame.as<frames::Access>();
  const Address start = the_variant.from_leader(change.start);
  const Range range{start, start + (change.end - change.start)};
  if (range == kAllAddresses && change.allowed == kAnyAccess) return end_access_limits(replica);
  change_access(replica, range, static_cast<int>(change.allowed) & kAnyAccess,
                change.is_for_one_instruction != 0);
  seeks_parallelism = true;
}

void SharingHooks::on(stage::Inheriting& at, Replica& /*parent*/) {
  shares_address_space |= (at.request.flags & (CLONE_VM | CLONE_THREAD | CLONE_VFORK)) == CLONE_VM;
}

}  // namespace variants

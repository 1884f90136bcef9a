#include "variants/triage/watchpoint.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/mman.h>

#include <algorithm>
#include <optional>

#include "interpose/protection.h"
#include "interpose/traps.h"
#include "interpose/x86/processor_state.h"
#include "variants/report/crashes.h"
#include "variants/report/evidence.h"
#include "variants/state/buffer.h"
#include "variants/state/channel.h"
#include "variants/triage/copy_source.h"
#include "variants/triage/heap_fill.h"

namespace variants {
namespace {

using interpose::Event;

// No instruction stores more at once.
constexpr std::size_t kWidestStore = 64;

struct Hit {
  bool exists = false;
  interpose::Registers registers{};
  Address source_or_callee = 0;
  std::uint32_t entry = 0;
  Address stack_start = 0;
  Buffer stack;
};
constinit Hit last_hit;
constinit bool had_value = false;
constinit std::uint32_t entry_count = 0;  // Of those that every replay has at the same places.
// These are for Watchpoint::until, which is only looked at in passing.
constinit Hit hit_before_later_value;
constinit bool had_later_value = false;

// These are for page protection.
constinit std::optional<int> closed_protection;  // What the page has while it is open.
constinit bool is_stepping = false;              // Over an instruction that stores to it.
constinit bool is_masked = false;                // The target has been inverted for that.

const protocol::WatchedBytes& target() { return settings().watchpoint.target; }

bool has_value(const protocol::WatchedBytes& wanted) {
  return mvx_common_prefix(address_of(&wanted.bytes[wanted.size_before]), wanted.address,
                           wanted.size) == wanted.size;
}

// Of the last byte, with which the value is as a rule complete.
Address watched_page() { return interpose::align_down(target().address + target().size - 1); }

// The descriptor stays open. It is none of the program's, whose numbers a follower does not use.
bool watch_byte(Address address) {
  perf_event_attr event{};
  event.type = PERF_TYPE_BREAKPOINT;
  event.size = sizeof event;
  event.bp_type = HW_BREAKPOINT_W;
  event.bp_addr = address;
  event.bp_len = 1;
  event.sample_period = 1;
  event.exclude_kernel = event.inherit = event.remove_on_exec = event.sigtrap = 1;
  return !failed(sys(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC));
}

void close_watched_page() {
  if (interpose::has_watchpoint || closed_protection || is_stepping) return;
  // This also makes the first stack grow that far, of which the map of addresses knows nothing.
  if (!load<char>(watched_page())) return;
  const interpose::Mapping* mapping = interpose::address_map().find(watched_page());
  const int protection =
      mapping != nullptr ? mapping->attributes.protection : PROT_READ | PROT_WRITE;
  // The pages of a mirror are protected for another purpose.
  if ((protection & PROT_WRITE) == 0 || (mapping != nullptr && mapping->attributes.tag != 0))
    return;
  closed_protection = protection;
  interpose::protect_pages(interpose::pages_of(watched_page(), 1), protection & ~PROT_WRITE);
}

void look_at_later_bytes() {
  const protocol::WatchedBytes& until = settings().watchpoint.until;
  const bool has_it = until.size != 0 && has_value(until);
  if (!std::exchange(had_later_value, has_it) && has_it && last_hit.exists) {
    std::swap(hit_before_later_value, last_hit);
    last_hit.exists = false;
  }
}

// A store that leaves the value as it was counts too. To see that one, the bytes are inverted for
// the instruction, and are put back if it has left them alone.
void invert_target() {
  for (Address at = target().address; at < target().address + target().size; ++at)
    store(at, static_cast<std::uint8_t>(~load<std::uint8_t>(at).value_or(0)));
}

// Returns whether the instruction has stored to any of them.
bool unmask_target() {
  bool has_stored = false;
  for (std::size_t i = 0; is_masked && i < target().size; ++i) {
    const std::uint8_t wanted = target().bytes[target().size_before + i];
    const bool is_intact = load<std::uint8_t>(target().address + i) == (wanted ^ UINT8_MAX);
    if (is_intact) store(target().address + i, wanted);
    has_stored |= !is_intact;
  }
  is_masked = false;
  return has_stored;
}

enum class Store {
  kMonitors,  // As of a call's result, or of the heap's fill.
  kNear,
  kToTarget,
};

void look(const Replica& replica, Store kind) {
  look_at_later_bytes();
  const bool has_it = has_value(target());
  const std::uint32_t last_entry = settings().watchpoint.last_entry;
  if ((std::exchange(had_value, has_it) && kind != Store::kToTarget) || !has_it ||
      (last_entry != 0 && entry_count > last_entry))
    return;

  const interpose::Registers& registers = replica.thread.registers;
  const Range stack = stack_to_copy(registers);
  Buffer& copy = last_hit.stack;
  copy.clear();
  const std::size_t size =
      interpose::copy_readable_part(copy.extend(stack.size()), stack.start, stack.size());
  copy.drop_back(stack.size() - size);
  reveal_return_address(replica, {stack.start, stack.start + size}, address_of(copy.data()));
  const Address found = settings().watchpoint.is_for_call ? registers.rip
                        : kind == Store::kMonitors        ? 0
                                                          : find_copy_source(target(), registers);
  last_hit = {true, registers, found, entry_count, stack.start, copy};
}

void report_hit(const Replica& replica) {
  if (target().size == 0) return;
  look_at_later_bytes();
  const Hit& hit = hit_before_later_value.exists ? hit_before_later_value : last_hit;
  if (!hit.exists) return;
  protocol::Evidence evidence = evidence_at(hit.registers);
  evidence.stack_start = hit.stack_start;
  evidence.is_interrupted = true;
  Message message = make_message(replica, Topic::kWatchpoint, hit.entry);
  message.offset = hit.source_or_callee;
  const Address copy = address_of(hit.stack.data());
  send(replica, message,
       ScopedDescriptor(write_evidence(evidence, {copy, copy + hit.stack.size()})).get());
}

}  // namespace

bool is_watched_by_protection(Address address) {
  return closed_protection && interpose::align_down(address) == watched_page();
}

bool open_watched_page() {
  if (const std::optional<int> protection = std::exchange(closed_protection, std::nullopt))
    interpose::protect_pages(interpose::pages_of(watched_page(), 1), *protection);
  return true;
}

// The follower has yet to be confined, unless it has executed another program.
void WatchpointHooks::on(stage::MonitorStarted&, Replica&) {
  if (target().size == 0) return;
  const Address first = target().address;
  const Address last = first + target().size - 1;
  interpose::has_watchpoint = watch_byte(last) && (first == last || watch_byte(first));
}

void WatchpointHooks::on(stage::Event& at, Replica& replica) {
  Thread& thread = replica.thread;
  const Address address = address_of(thread.fault.info.si_addr);
  if (thread.event == Event::kWatchpoint) {
    at.is_done = true;
    look(replica, Store::kToTarget);
  } else if (thread.event == Event::kFault && thread.fault.info.si_signo == SIGSEGV &&
             is_watched_by_protection(address)) {
    at.is_done = open_watched_page();
    is_stepping = true;
    is_masked = has_value(target()) && address < target().address + target().size &&
                address + kWidestStore > target().address;
    if (is_masked) invert_target();
    interpose::start_stepping(thread);
  } else if (is_stepping && is_from_timer(thread)) {
    at.is_done = true;
    if (thread.event != Event::kStep) return;
    interpose::stop_stepping(thread);
    is_stepping = false;
    look(replica, unmask_target() ? Store::kToTarget : Store::kNear);
    close_watched_page();
  } else {
    // An instruction that was being stepped may have faulted for a reason of its own.
    is_stepping = false;
    unmask_target();
    if (thread.event == Event::kCall || thread.event == Event::kDetourEntry) ++entry_count;
    // The kernel may have to write there.
    if (thread.event == Event::kCall) open_watched_page();
  }
}

void WatchpointHooks::on(stage::Resuming&, Replica& replica) {
  look(replica, Store::kMonitors);
  close_watched_page();
}

void WatchpointHooks::on(stage::Left&, Call& call) {
  look(call.replica, Store::kMonitors);
  close_watched_page();
}

void WatchpointHooks::on(stage::Reporting&, const Call& call) { report_hit(call.replica); }

void WatchpointHooks::on(stage::TakingSignal&, Replica& replica) {
  if (replica.thread.event == Event::kFault) report_hit(replica);
}

void WatchpointHooks::on(stage::Admitting&, Call& call) {
  if (crash_raised_by(call) != 0) report_hit(call.replica);
}

}  // namespace variants

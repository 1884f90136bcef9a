#include "variants/call.h"

#include <sys/wait.h>

#include "variants/agreement.h"
#include "variants/arguments.h"
#include "variants/calls/proc_files.h"
#include "variants/divergence.h"
#include "variants/domain.h"
#include "variants/exchange.h"
#include "variants/failover/blocked_calls.h"
#include "variants/failover/pids.h"
#include "variants/holdings.h"
#include "variants/mapped_stores.h"
#include "variants/mirrors.h"
#include "variants/own_pipes.h"
#include "variants/plugins/plugins.h"
#include "variants/sandbox/seccomp.h"
#include "variants/stray_output.h"
#include "variants/transcript.h"

namespace variants {
namespace {

using interpose::kNotStarted;
using interpose::kRestart;

// Keeps the monitor's descriptors and its executable, the keeper and the real pids out of the
// program's sight.
void disguise_monitor(Call& call) {
  const interpose::HiddenDescriptors& hidden = call.thread().process->hidden;
  for (const int i : call.description.descriptors) {
    // That number is never open, and unlike -1 has no meaning of its own.
    if (seldom(hidden.contains(static_cast<int>(call.real[i])) ||
               is_plugged(call.replica, call.integer(i))) &&
        !call.for_loader)
      call.real[i] = INT32_MAX;
  }
  for (const int i : call.description.paths) redirect_proc_path(call, i);
  if (!call.concerns_heir || !the_variant.leads()) [[likely]] {
    return;
  }
  if (seldom(pids_are_aliased())) apart<translate_arguments>(call);
  const bool waits = call.number == SYS_wait4 || call.number == SYS_waitid;
  if (seldom(waits) && !call.replica.process->has_silent_children)
    call.real[call.number == SYS_wait4 ? 2 : 3] &= ~std::uint64_t{__WALL};
}

// The real call, repeated if a signal that the program will not see has cut it short.
long call_kernel(Call& call) {
  Thread& thread = call.thread();
  const OwedInterruption& owed = call.replica.owed;
  const bool may_block = !call.description.has(syscalls::kQuick);
  const bool is_resumable =
      both(both(the_variant.run().failover, call.replica.records()), may_block);
  std::optional<interpose::Nudge> nudge;
  if (seldom(owed.due) && may_block) nudge.emplace(thread);
  for (;;) {
    thread.signals.disturbed = false;
    const long result = seldom(is_resumable) ? make_resumable_call(call, nudge.has_value())
                                             : make_real_call(call, call.number, call.real);
    if (!is_cut_short(thread, result) || thread.holding) [[likely]] {
      return seldom(call.concerns_heir) && seldom(pids_are_aliased()) && the_variant.leads()
                 ? apart<translate_result>(call, result)
                 : result;
    }
    if (nudge && (result != kRestart || !owed.restarts)) return -EINTR;
    nudge.reset();
  }
}

long perform_for_real(Call& call) {
  Replica& replica = call.replica;
  bool yields = false;
  if (!replica.alone()) {
    if (call.description.has(syscalls::kWritesFile)) {
      if (const long error = prepare_mirror_change(call); seldom(failed(error))) return error;
    }
    yields = !call.keeps_turn && !call.description.has(syscalls::kQuick);
  }
  if (mostly(yields)) yield_turn_for(replica, call.number);
  const long result = call_kernel(call);
  if (mostly(yields)) take_turn(replica);
  return result;
}

// With a plugin or an injected error.
long perform_with_tools(Call& call) {
  call.was_answered = call.answer.has_value();
  const long result =
      call.answer ? *std::exchange(call.answer, std::nullopt) : perform_for_real(call);
  return call.awaits_plugins ? plugins_after_call(call, result) : result;
}

void record_entry(Call& call) {
  Replica& replica = call.replica;
  const protocol::Run& run = the_variant.run();
  if (seldom(call.concerns_heir) || seldom(run.lockstep != protocol::Lockstep::kOff))
    mark_held(call);
  const bool is_held = (call.detail & protocol::kHeld) != 0;
  // One that joins from now on may get this entry from the recording, where it cannot agree to it.
  std::uint32_t followers = 0;
  if (seldom(is_held)) {
    followers = run.followers.members;
    ++replica.ring_slot().holds;
    replica.ring_slot().is_crashing = (call.detail & protocol::kCrash) != 0;
  }
  replica.write(Tag::kEntry, call.detail | (call.skippable ? protocol::kSkippable : 0),
                call.entry());
  check_inputs(call);
  if (mostly(!run.keeps_books) && mostly(!is_held)) return;
  if (run.mixed) replica.write(Tag::kAnnounced);
  // If the leader is killed, its heir has to know what it may have done.
  replica.producer().publish();
  if (seldom(is_held)) apart<await_agreement>(call, followers);
}

[[gnu::noinline, gnu::flatten]] void compare_entry(Call& call) {
  Replica& replica = call.replica;
  const Frame& frame = expect(call, Tag::kEntry);
  call.leaders = body_of<protocol::Entry>(frame);
  call.leaders_detail = frame.detail;
  replica.note_entry(call.leaders);
  replica.pop();
  call.has_reached_inputs = false;
  compare_registers(call);
  call.has_reached_inputs = true;
  // Another build runs its own programs. What they do is compared.
  if (replica.loose() && (call.number == SYS_execve || call.number == SYS_execveat)) {
    while (!replica.next_is(Tag::kAnnounced)) replica.pop();
  } else {
    check_inputs(call);
  }
  if (the_variant.run().mixed) {
    expect(call, Tag::kAnnounced);
    replica.pop();
  }
  check_pipes_stay_inside(call);
  if (replica.loose()) return;
  if (seldom(has_stores_to_compare())) compare_stores(call);
  if ((call.leaders_detail & protocol::kHeld) != 0) apart<agree>(replica);
}

}  // namespace

long make_real_call(const Call& call, std::uint32_t number, const syscalls::Arguments& arguments) {
  return seldom(call.replica.sandbox.installed != nullptr)
             ? apart<make_filtered_call>(call, number, arguments)
             : interpose::interruptible_call(number, arguments);
}

Call resume_call(Replica& replica) {
  const auto number = static_cast<std::uint32_t>(replica.thread.registers.rax);
  const syscalls::Arguments arguments = arguments_in(replica.thread.registers);
  Call call(replica, number, arguments, syscalls::describe(number, arguments));
  call.announced = true;
  return call;
}

void announce(Call& call) {
  Replica& replica = call.replica;
  call.announced = true;
  if (replica.leads()) disguise_monitor(call);
  limit_counts(call);
  if (replica.records()) record_entry(call);
  if (replica.follows()) compare_entry(call);
}

void keep_books(Call& call, long result) {
  if (seldom(is_forbidden(call))) return;
  if (call.replica.follows() && result > 0) apart<receive_own_pointers>(call, result);
  if (mostly(!the_variant.run().keeps_books)) return note_names(call, result);
  note_descriptors(call, result);
  if (call.description.has(syscalls::kSensitive) && result > 0 && the_variant.run().is_recorded &&
      !call.was_answered)
    note_output(call, result);
  if (seldom(call.description.leaves >= syscalls::Leaves::kRepeated)) note_state(call, result);
}

long perform(Call& call) {
  if (call.replica.follows()) return 0;
  return seldom(call.answer.has_value()) || seldom(call.awaits_plugins)
             ? apart<perform_with_tools>(call)
             : perform_for_real(call);
}

long share_result(Call& call, long result) {
  Replica& replica = call.replica;
  if (replica.records()) {
    replica.write(Tag::kResult, 0, result);
  } else if (replica.follows()) {
    result = body_of<long>(expect(call, Tag::kResult));
    replica.pop();
  }
  return result;
}

long confirm_result(Call& call, long result) {
  if (share_result(call, result) != result) diverge(call, protocol::DivergenceKind::kArguments);
  return result;
}

long conclude(Call& call, long result) {
  Replica& replica = call.replica;
  if (replica.leads()) make_room_for_new_descriptors(call, result);
  if (replica.alone()) return result;
  share_stray_output(call, result);
  result = share_result(call, result);
  if (seldom(result == kNotStarted || result == kRestart)) return result;
  copy_outputs(call, result);
  if (call.description.has(syscalls::kWritesFile) && !failed(result)) {
    change_mirror(call, call.integer(0), result);
  }
  return result;
}

long run_in_each(Call& call) {
  const long result = run_once(call);
  if (!call.replica.follows() || failed(result) || result == kNotStarted) return result;
  const syscalls::Arguments& own = call.real;
  const long own_result = sys(call.number, own[0], own[1], own[2], own[3], own[4], own[5]);
  // A follower's privileges are of no use to it, and the leader may be in another user namespace.
  const bool matters = !call.description.has(syscalls::kSensitive);
  if (failed(own_result) && matters) cannot_follow(call, "the call failed in the follower only");
  return result;
}

}  // namespace variants

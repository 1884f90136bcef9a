#include "variants/call.h"

#include "variants/arguments.h"
#include "variants/calls/proc_files.h"
#include "variants/divergence.h"
#include "variants/domain.h"
#include "variants/exchange.h"
#include "variants/mirrors.h"

namespace variants {
namespace {

using interpose::kNotStarted;
using interpose::kRestart;

// Keeps the monitor's descriptors and its executable out of the program's sight.
void disguise_monitor(Call& call) {
  const interpose::HiddenDescriptors& hidden = call.thread().process->hidden;
  for (const int i : call.description.descriptors) {
    // That number is never open, and unlike -1 has no meaning of its own.
    if (hidden.contains(call.integer(i)) && !call.for_loader) call.real[i] = INT32_MAX;
  }
  for (const int i : call.description.paths) redirect_executable_link(call, i);
}

// The real call, repeated if a signal that the program will not see has cut it short.
long call_kernel(Call& call) {
  Thread& thread = call.thread();
  const OwedInterruption& owed = call.replica.owed;
  std::optional<interpose::Nudge> nudge;
  if (owed.due && !call.description.has(syscalls::kQuick)) [[unlikely]] {
    nudge.emplace(thread);
  }
  for (;;) {
    thread.signals.disturbed = false;
    const long result = interpose::interruptible_call(call.number, call.real);
    const bool cut_short = result == kRestart || (result == -EINTR && thread.signals.disturbed);
    if (!cut_short || thread.holding) [[likely]] {
      return result;
    }
    if (nudge && (result != kRestart || !owed.restarts)) return -EINTR;
    nudge.reset();
  }
}

}  // namespace

void announce(Call& call) {
  Replica& replica = call.replica;
  call.announced = true;
  if (replica.leads()) disguise_monitor(call);
  limit_counts(call);
  if (replica.alone()) return;
  if (replica.records()) {
    replica.write(Tag::kEntry, call.skippable ? protocol::kSkippable : 0,
                  protocol::Entry{call.number, call.arguments});
  } else {
    call.leaders = body_of<protocol::Entry>(expect(call, Tag::kEntry));
    replica.pop();
    compare_registers(call);
  }
  check_inputs(call);
}

long perform(Call& call) {
  Replica& replica = call.replica;
  if (replica.follows()) return 0;
  if (replica.alone()) return call_kernel(call);

  if (call.description.has(syscalls::kWritesFile)) {
    if (const long error = prepare_mirror_change(call); failed(error)) return error;
  }
  if (call.keeps_turn || call.description.has(syscalls::kQuick)) return call_kernel(call);
  yield_turn(replica, owes_hand_over(replica) || call.number == SYS_sched_yield);
  const long result = call_kernel(call);
  take_turn(replica);
  return result;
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
  result = share_result(call, result);
  if (result == kNotStarted || result == kRestart) return result;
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

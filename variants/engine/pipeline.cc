#include "variants/engine/pipeline.h"

namespace variants {

template void announce(Call&);
template long perform(Call&);
template long conclude(Call&, long);
template long dispatch(Call&);

void count_refusal(const Call& call) {
  if (!the_variant.leads() || call.description.has(syscalls::kQuiet)) return;
  const bool has_operations =
      syscalls::find_syscall(call.number).description.has(syscalls::kMultiplexed);
  the_variant.run().refusals.add(
      call.number, has_operations ? syscalls::selector_of(call.number, call.arguments) : 0);
}

long refuse(Call& call, int error) {
  count_refusal(call);
  return share_result(call, -error);
}

long run_in_each(Call& call) {
  const long result = run_once(call);
  if (!call.follows() || failed(result) || result == kNotStarted) return result;
  // A follower's privileges are of no use to it, and the leader may be in another user namespace.
  if (failed(interpose::checked_call(call.number, call.real)) &&
      !call.description.has(syscalls::kSensitive))
    cannot_follow(call, "the call failed in the follower only");
  return result;
}

void offer_turn_after(Call& call) {
  if (!run_hooks(stage::OfferingTurn{}, call).is_done) offer_turn(call.replica);
}

bool announce_event(Call& call) {
  const stage::AnnouncingEvent hooks = run_hooks(stage::AnnouncingEvent{}, call);
  if (!hooks.is_done) announce(call);
  return hooks.has_record;
}

void end_without_record(Call& call) {
  run_hooks(stage::EndingWithoutRecord{}, call);
  end_event(call);
}

}  // namespace variants

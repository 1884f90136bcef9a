// The calls that make, copy and close descriptors.
#include <fcntl.h>
#include <linux/close_range.h>
#include <sys/ioctl.h>

#include "variants/descriptors/kinds.h"
#include "variants/descriptors/pipe_ledger.h"
#include "variants/engine/pipeline.h"

namespace variants {

using Kind = DescriptorInfo::Kind;

namespace {

long set_close_on_exec(Call& call, bool closes) {
  const long result = run_once(call);
  if (result == 0) note_close_on_exec(call.replica, call.integer(0), closes);
  return result;
}

long note_duplicate(const Call& call, long result) {
  if (result < 0 || result == call.integer(0)) return result;
  copy_descriptor_info(call.replica, call.integer(0), static_cast<int>(result));
  note_close_on_exec(call.replica, static_cast<int>(result), copy_closes_on_exec(call));
  return result;
}

}  // namespace

template <>
long handle<"close_range">(Call& call) {
  const unsigned first = call.amount(0);
  const unsigned last = call.amount(1);
  const Locked locked(call.replica);
  const long result = share_result(
      call, call.leads() ? call.replica.hidden().close_range(first, last, call.amount(2)) : 0);
  if (result != 0) return result;
  if ((call.integer(2) & CLOSE_RANGE_CLOEXEC) == 0) forget_descriptors(call.replica, first, last);
  for (unsigned i = first; i <= last && i < all_descriptors().size(); ++i)
    note_close_on_exec(call.replica, static_cast<int>(i), true);
  return result;
}

template <>
long handle<"set_descriptor_flags">(Call& call) {
  return set_close_on_exec(call, (call.integer(2) & FD_CLOEXEC) != 0);
}

template <>
long handle<"close_on_exec">(Call& call) {
  return set_close_on_exec(call, call.amount(1) == FIOCLEX);
}

template <>
long handle<"dup">(Call& call) {
  return note_duplicate(call, run_once(call));
}

template <>
long handle<"dup_from">(Call& call) {
  make_room_for(call.replica, call.integer(2));
  return note_duplicate(call, run_once(call));
}

template <>
long handle<"dup2">(Call& call) {
  const int target = call.integer(1);
  long result = 0;
  if (call.leads()) {
    const Locked locked(call.replica);
    interpose::HiddenDescriptors& hidden = call.replica.hidden();
    const bool is_taken = hidden.contains(target);
    result = is_taken && !hidden.vacate(target) ? -EMFILE : perform(call);
    if (is_taken) publish_executable(call.replica);
  }
  return note_duplicate(call, conclude(call, result));
}

template <>
long handle<"pipe">(Call& call) {
  const long result = run_once(call);
  if (result != 0) return result;
  const auto [one, other] = pair_made_by(call);
  make_room_for(call.replica, other);
  // SOCK_CLOEXEC has the same value as O_CLOEXEC.
  const int flags = call.value_of(Meaning::kPipeFlags) | call.value_of(Meaning::kSocketType);
  DescriptorInfo::Pipe pipe{.id = new_pipe_id(), .close_on_exec = (flags & O_CLOEXEC) != 0};
  set_kind(call.replica, one, {Kind::kPipe, other, {}, pipe});
  pipe.end = 1;
  set_kind(call.replica, other, {Kind::kPipe, one, {}, pipe});
  return result;
}

template <>
long handle<"signalfd">(Call& call) {
  const long result = run_once(call);
  if (result >= 0) set_kind(call.replica, result, {Kind::kSignals});
  return result;
}

}  // namespace variants

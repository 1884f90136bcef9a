// The second half of the walk over a row's arguments: what the kernel has written for the leader,
// which the leader records and a follower takes over.
#pragma once

#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>

#include "variants/engine/cookies.h"
#include "variants/engine/exchange.h"
#include "variants/engine/inputs.h"

namespace variants {

// For the kinds of argument that frequent calls do not have.
[[gnu::noinline]] void copy_structured_output(Call& call, int index, Argument argument,
                                              long result);

// For the leader: whether the kernel has thrown away the data that the call's result counts.
[[gnu::noinline]] bool discards_data(const Call& call);

// Whether the kernel has left alone a buffer that the call fills at other times. The leader
// decides.
bool is_untouched(const AnyCall auto& call, long result) {
  if (!call.records()) return false;
  if (unlikely(call.description.does(Action::kWaitForChild)))
    return result == 0 && call.description.returns != syscalls::Returns::kNoId;
  return unlikely(call.description.does(Action::kRead) &&
                  (call.value_of(Meaning::kMessageFlags) & MSG_TRUNC) != 0) &&
         discards_data(call);
}

void copy_output(AnyCall auto& call, int index, long result) {
  using enum syscalls::Kind;
  const Argument argument = call.description.arguments[index];
  const Address address = call.arguments[index];
  const bool has_succeeded = address != 0 && !failed(result);
  if (argument.is(kOut) || argument.is(kOutResult)) {
    const std::uint64_t count =
        std::min<std::uint64_t>(call.amount_for(argument), argument.is(kOut) ? UINT64_MAX : result);
    if (likely(has_succeeded))
      copy_memory(call, address, unlikely(is_untouched(call, result)) ? 0 : count * argument.size);
  } else if (argument.is(kData) || argument.is(kDataVector) || argument.is(kMessageIn)) {
    if (unlikely(result > static_cast<long>(data_compared_first())) && has_succeeded)
      check_rest_of_data(call, index, result);
  } else if (argument.is(kInOut)) {
    if (likely(address != 0)) copy_memory(call, address, argument.size);
  } else if (argument.is(kOutEpollEvents)) {
    if (!has_succeeded) return;
    copy_memory(call, address,
                std::min<std::uint64_t>(result, call.amount(2)) * sizeof(epoll_event));
    if (call.follows() && !call.replica.is_crossbuild()) make_events_own(address, result);
  } else if (address != 0 || argument.is(Meaning::kOptionValue)) {
    copy_structured_output(call, index, argument, result);
  }
}

void copy_outputs(AnyCall auto& call, long result) {
  call.for_each(call.description.after_call, [&](int index) { copy_output(call, index, result); });
}

}  // namespace variants

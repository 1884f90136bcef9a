// The first half of the walk over a row's arguments: what a call passes to the kernel. The leader
// records it and a follower compares its own, in the same code.
#pragma once

#include <algorithm>
#include <climits>

#include "variants/engine/buffers.h"
#include "variants/engine/exchange.h"

namespace variants {

// A non-blocking write may take only a little of a huge buffer, again and again. So only this much
// is compared before the call, and the rest after it, as far as it was sent. Under lockstep that
// would be too late.
inline constexpr std::size_t kDataComparedFirst = 64 * kKiB;

inline std::size_t data_compared_first() {
  return settings().lockstep == protocol::Lockstep::kOff ? kDataComparedFirst : INT32_MAX;
}

// The kernel refuses longer arrays, all of them without reading.
inline constexpr std::size_t kMaxArraySize = 16 * kMiB;

// A length always agrees here, since it is compared after its data.
bool registers_agree(const Description& description, std::size_t index,
                     const Arguments& all_leaders, const Arguments& all_own);

// For the kinds of argument that frequent calls do not have.
[[gnu::noinline]] void check_structured_input(Call& call, int index, Argument argument,
                                              std::uint64_t linked);
[[gnu::noinline]] void limit_select_count(Call& call);
[[gnu::noinline]] void check_rest_of_data(Call& call, int index, std::size_t sent);

void compare_registers(AnyCall auto& call) {
  if (call.leaders.number != call.number) diverge(call, DivergenceKind::kCall);
  call.for_each(call.row().used, [&](int i) {
    const Argument argument = call.row().arguments[i];
    // Another build has its own addresses, and may have its own timeouts and sizes of buffers.
    const bool may_differ = argument.may_differ || argument.is(syscalls::Kind::kAddress);
    if (!registers_agree(call.row(), i, call.leaders.arguments, call.arguments) &&
        !(may_differ && call.replica.is_crossbuild()))
      diverge(call, DivergenceKind::kArguments, i);
  });
}

void check_vector(AnyCall auto& call, int index, Address vector, std::uint64_t count, Range part) {
  const std::uint64_t total = for_each_segment(
      vector, count, part,
      [&](Address address, std::size_t size) { check_memory(call, {index, true}, address, size); });
  std::uint64_t leaders = total;
  share(call, leaders);
  if (call.follows() && leaders != total && !call.has_other_data)
    diverge(call, DivergenceKind::kData, index);
}

void check_input(AnyCall auto& call, int index) {
  using enum syscalls::Kind;
  const Argument argument = call.description.arguments[index];
  const Address address = call.arguments[index];
  const std::uint64_t linked = call.amount_for(argument);
  if (argument.is(kLength)) {
    if (call.follows() && call.leaders.arguments[index] != call.arguments[index] &&
        !call.has_other_data)
      diverge(call, DivergenceKind::kData, index);
  } else if (argument.is(kOut) || argument.is(kOutResult) || argument.is(kOutEpollEvents) ||
             (address == 0 && !argument.is(kStringArray))) {
    return;
  } else if (argument.is(kIn) || argument.is(kInOut)) {
    check_memory(call, {index}, address,
                 likely(linked <= kMaxArraySize) ? linked * argument.size : 0);
  } else if (argument.is(kData)) {
    check_memory(call, {index, true}, address, std::min(linked, data_compared_first()));
  } else if (argument.is(kPath) || argument.is(kString)) {
    check_string(call, index, address, PATH_MAX);
  } else if (argument.is(kDataVector)) {
    check_vector(call, index, address, linked, {0, data_compared_first()});
  } else {
    check_structured_input(call, index, argument, linked);
  }
}

void check_inputs(AnyCall auto& call) {
  if (unlikely(call.description.arguments[1].is(syscalls::Kind::kSelectSet)))
    limit_select_count(call);
  call.for_each(call.description.in_memory, [&](int index) { check_input(call, index); });
}

}  // namespace variants

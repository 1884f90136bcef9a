#include "variants/monitor/dispatch.h"

#include <algorithm>
#include <array>
#include <concepts>

#include "interpose/rewriter.h"
#include "interpose/syscalls/device_rows.h"
#include "interpose/syscalls/equivalents.h"
#include "interpose/syscalls/operation_rows.h"
#include "interpose/syscalls/rows.h"
#include "variants/calls/frequent.h"
#include "variants/monitor/features.h"

namespace variants {

namespace {

using syscalls::notation::kCalls;
using syscalls::notation::kOperations;

constexpr auto kHandlers = [] {
  std::array<syscalls::Handler, 128> names{};
  std::size_t count = 0;
  const auto add = [&](const auto& row) {
    const syscalls::Handler& name = row.description.handler;
    if (name.hash != 0 && std::count(names.begin(), names.begin() + count, name) == 0)
      names[count++] = name;
  };
  std::ranges::for_each(kCalls, add);
  std::ranges::for_each(kOperations, add);
  std::ranges::for_each(syscalls::notation::kDeviceRequests, add);
  return names;
}();

template <syscalls::Handler kName>
[[gnu::noinline]] long call_handler(Call& call) {
  return handle<kName>(call);
}

template <std::size_t kIndex = 0>
long find_handler(Call& call, std::uint32_t hash) {
  if constexpr (kHandlers[kIndex].hash == 0) {
    fail("a special call has no handler");
  } else {
    constexpr syscalls::Handler kName = kHandlers[kIndex];
    static_assert(std::ranges::count(kHandlers, kName.hash, &syscalls::Handler::hash) == 1);
    return hash == kName.hash ? call_handler<kName>(call) : find_handler<kIndex + 1>(call, hash);
  }
}

[[gnu::noinline, gnu::flatten]] long find_and_run_handler(Call& call) {
  return find_handler(call, call.description.handler.hash);
}

// GCC would take a function that never returns to be cold, and make it small but slow.
template <AnyCall C>
[[noreturn, gnu::noinline, gnu::flatten, gnu::hot]] void run(Replica& replica, std::uint32_t number,
                                                             const Arguments& arguments,
                                                             const Description& row) {
  C call(replica, number, arguments, row);
  run_call(call);
  rdtsc::arm_required_traps(replica.thread);
  replica.thread.trapped = false;
  // After a system call, a return would be mispredicted.
  interpose::resume();
}

template <const auto& kRows, std::size_t kIndex>
struct RowOf {
  static constexpr const Description& kDescription = kRows[kIndex].description;
};

// It stands for all rows that have nothing but numbers to compare and to return.
struct RowOfNumbers {
  static constexpr Description kDescription = syscalls::notation::leader({});
};

constexpr bool has_only_numbers(const Description& row) {
  return row.where == syscalls::Where::kLeader && row.in_memory.bits == 0 &&
         row.action == Action::kOther && row.leaves == syscalls::Leaves::kNothing &&
         !row.has(syscalls::kWritesFile);
}

// By number, the rows for which that holds whatever the arguments are.
constexpr auto kHasOnlyNumbers = [] {
  std::array<bool, protocol::kCallCount> flags{};
  for (const auto& call : kCalls)
    flags[call.number] = has_only_numbers(call.description) &&
                         !call.description.has(syscalls::kMultiplexed) &&
                         !call.description.has(syscalls::kFrequent | syscalls::kAddedLater);
  return flags;
}();

// Calls `visit<kIndex>()` for each of the rows that has kFrequent.
template <const auto& kRows, std::size_t kFrom = 0>
void for_each_frequent(auto visit) {
  constexpr auto is_frequent = [](const auto& row) {
    return row.description.has(syscalls::kFrequent);
  };
  constexpr std::size_t kIndex = std::find_if(kRows + kFrom, std::end(kRows), is_frequent) - kRows;
  if constexpr (kIndex != std::size(kRows)) {
    visit.template operator()<kIndex>();
    for_each_frequent<kRows, kIndex + 1>(visit);
  }
}

template <Role kRole>
[[noreturn]] void choose_instance(Replica& replica, std::uint32_t number,
                                  const Arguments& arguments) {
  using Numbers = KnownCall<kRole, RowOfNumbers>;
  if (number < kHasOnlyNumbers.size() && kHasOnlyNumbers[number])
    run<Numbers>(replica, number, arguments, syscalls::find_syscall(number).description);
  const auto run_if = [&]<typename Row>(bool is_it, Row) {
    using Instance = KnownCall<kRole, Row>;
    if (is_it) run<Instance>(replica, number, arguments, Instance::description);
  };
  for_each_frequent<kCalls>([&]<std::size_t kIndex>() {
    run_if(number == kCalls[kIndex].number, RowOf<kCalls, kIndex>());
  });
  const Description& row = syscalls::describe(number, arguments);
  if (has_only_numbers(row)) run<Numbers>(replica, number, arguments, row);
  // A call may have one frequent operation.
  for_each_frequent<kOperations>([&]<std::size_t kIndex>() {
    run_if(number == kOperations[kIndex].number && row.has(syscalls::kFrequent),
           RowOf<kOperations, kIndex>());
  });
  run<Call>(replica, number, arguments, row);
}

void rewrite_call_site(Replica& replica) {
  static constinit std::atomic<std::uint32_t> trap_count = 0;
  if (trap_count < settings().calls_before_rewriting) {
    ++trap_count;
    return;
  }
  constexpr std::array<std::uint8_t, 2> kSyscallInstruction = {0x0f, 0x05};
  const Locked locked(replica);
  interpose::rewrite_site(replica.thread.registers.rip - interpose::kSiteSize, kSyscallInstruction,
                          interpose::Event::kCall);
}

}  // namespace

template <AnyCall C>
long run_handler(C& call) {
  if constexpr (std::same_as<C, Call>) {
    return find_and_run_handler(call);
  } else if constexpr (C::description.where == syscalls::Where::kSpecial) {
    return handle<C::description.handler>(call);
  }
  __builtin_unreachable();
}

template long run_handler(Call&);

void run_system_call(Replica& replica) {
  auto number = static_cast<std::uint32_t>(replica.thread.registers.rax);
  Arguments arguments = arguments_in(replica.thread.registers);
  // Unwinders recognise a signal frame by the bytes of its trampoline.
  if (unlikely(replica.thread.trapped) && settings().rewrite_calls &&
      !syscalls::find_syscall(number).description.does(Action::kSigreturn))
    out_of_line<rewrite_call_site>(replica);
  if (unlikely(replica.active_features != 0) && settings().tracks_descriptors() &&
      syscalls::may_have_general_form(number))
    number = out_of_line<syscalls::make_canonical>(number, arguments);
  if (replica.follows()) choose_instance<Role::kFollower>(replica, number, arguments);
  if (replica.alone()) choose_instance<Role::kAlone>(replica, number, arguments);
  choose_instance<Role::kLeader>(replica, number, arguments);
}

}  // namespace variants

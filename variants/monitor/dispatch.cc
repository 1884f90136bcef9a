#include "variants/monitor/dispatch.h"

#include <algorithm>
#include <array>
#include <concepts>
#include <utility>

#include "interpose/rewriter.h"
#include "interpose/syscalls/equivalents.h"
#include "interpose/syscalls/operation_rows.h"
#include "interpose/syscalls/rows.h"
#include "variants/calls/frequent.h"
#include "variants/monitor/features.h"

namespace variants {

namespace {

using syscalls::Description;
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
  return names;
}();

constexpr std::size_t kHandlerCount =
    std::ranges::find(kHandlers, syscalls::Handler{}) - kHandlers.begin();

// Calls `visit<kIndex>()` for each index below kCount, until one returns true.
template <std::size_t kCount>
void find_index(auto visit) {
  [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    (visit.template operator()<kIndex>() || ...);
  }(std::make_index_sequence<kCount>());
}

[[gnu::noinline]] long find_and_run_handler(Call& call) {
  long result = 0;
  const std::uint32_t hash = call.description.handler.hash;
  find_index<kHandlerCount>([&]<std::size_t kIndex>() {
    constexpr syscalls::Handler kName = kHandlers[kIndex];
    static_assert(std::ranges::count(kHandlers, kName.hash, &syscalls::Handler::hash) == 1);
    if (hash == kName.hash) result = handle<kName>(call);
    return hash == kName.hash;
  });
  return result;
}

template <AnyCall C>
[[noreturn, gnu::noinline, gnu::flatten]] void run(Replica& replica, std::uint32_t number,
                                                   const syscalls::Arguments& arguments,
                                                   const Description& row) {
  C call(replica, number, arguments, row);
  run_call(call);
  rdtsc::arm_required_traps(replica.thread);
  replica.thread.trapped = false;
  // After a system call, a return would be mispredicted.
  interpose::resume();
}

// It stands for all rows that have nothing but numbers to compare and to return.
constexpr Description kRowOfNumbers = syscalls::notation::leader({});

bool has_only_numbers(const Description& row) {
  return row.where == syscalls::Where::kLeader && row.in_memory.bits == 0 &&
         row.action == Action::kOther && row.leaves == syscalls::Leaves::kNothing &&
         !row.has(syscalls::kWritesFile);
}

template <Role kRole>
[[noreturn]] void choose_instance(Replica& replica, std::uint32_t number,
                                  const syscalls::Arguments& arguments) {
  const auto run_if_frequent = [&] < const auto & kRows, std::size_t kIndex > (bool is_it) {
    constexpr const Description& kRow = kRows[kIndex].description;
    if constexpr (kRow.has(syscalls::kFrequent)) {
      using Instance = KnownCall<kRole, kRow>;
      if (is_it) run<Instance>(replica, number, arguments, Instance::description);
    }
    return false;
  };
  find_index<std::size(kCalls)>([&]<std::size_t kIndex>() {
    return run_if_frequent.template operator()<kCalls, kIndex>(number == kCalls[kIndex].number);
  });
  const Description& row = syscalls::describe(number, arguments);
  if (likely(has_only_numbers(row)))
    run<KnownCall<kRole, kRowOfNumbers>>(replica, number, arguments, row);
  // A call may have one frequent operation.
  find_index<std::size(kOperations)>([&]<std::size_t kIndex>() {
    return run_if_frequent.template operator()<kOperations, kIndex>(
        number == kOperations[kIndex].number && row.has(syscalls::kFrequent));
  });
  run<Call>(replica, number, arguments, row);
}

void rewrite_call_site(Replica& replica) {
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
  const protocol::Entry made = as_made(replica.thread);
  auto number = static_cast<std::uint32_t>(made.number);
  syscalls::Arguments arguments = made.arguments;
  // Unwinders recognise a signal frame by the bytes of its trampoline.
  if (unlikely(replica.thread.trapped) && settings().rewrite_calls &&
      !syscalls::find_syscall(number).description.does(Action::kSigreturn))
    out_of_line<rewrite_call_site>(replica);
  if (unlikely(replica.has_optional_hooks) && settings().tracks_descriptors() &&
      syscalls::may_have_general_form(number))
    out_of_line<syscalls::make_canonical>(number, arguments);
  if (replica.records()) choose_instance<Role::kLeader>(replica, number, arguments);
  if (replica.follows()) choose_instance<Role::kFollower>(replica, number, arguments);
  choose_instance<Role::kAlone>(replica, number, arguments);
}

}  // namespace variants

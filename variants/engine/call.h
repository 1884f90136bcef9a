// One call on its way through the monitor. pipeline.h has the way.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <optional>
#include <utility>

#include "interpose/loader.h"
#include "interpose/program_memory.h"
#include "interpose/syscalls/meanings.h"
#include "interpose/syscalls/questions.h"
#include "variants/state/replica.h"

namespace variants {

// It holds what the pipeline itself needs. A feature keeps what it knows of the thread's current
// call in a variable of its own (PerThread).
struct Call {
  // The most messages that one sendmmsg or recvmmsg handles. Fewer than asked for is allowed.
  static constexpr std::size_t kMaxMessages = 64;

  Call(Replica& caller, std::uint64_t call_number, const Arguments& values, const Description& row,
       bool may_follow = true)
      : replica(caller), number(call_number), description(row), arguments(values), real(values) {
    if (may_follow) leaders = protocol::kNoCall;
  }
  Call(Replica& caller, std::uint32_t call_number, const Arguments& values)
      : Call(caller, call_number, values, syscalls::describe(call_number, values)) {}

  // KnownCall hides these, and `description`, behind constants.
  bool alone() const { return replica.alone(); }
  bool records() const { return replica.records(); }
  bool follows() const { return replica.follows(); }
  bool leads() const { return replica.leads(); }
  const Description& row() const { return description; }
  std::uint64_t amount(std::size_t index) const { return description.amount(arguments, index); }
  std::uint64_t amount_for(Argument buffer) const {
    return description.amount_for(arguments, buffer);
  }
  int value_of(auto label) const { return description.value_of(label, arguments); }
  static void for_each(syscalls::ArgumentSet set, auto visit) {
    for (const int index : set) visit(index);
  }

  protocol::Entry entry() const { return {number, arguments}; }
  Thread& thread() const { return replica.thread; }
  int integer(std::size_t index) const { return static_cast<int>(arguments[index]); }
  Address path() const { return arguments[*description.paths]; }
  // Whether the leader has given its record this EntryDetail.
  bool is_marked(std::uint16_t mark) const { return ((detail | leaders_detail) & mark) != 0; }

  Replica& replica;
  const std::uint64_t number;  // A system call's, or a protocol::Pseudo.
  const Description& description;
  Arguments arguments;
  Arguments real;  // What the kernel gets, which a handler or a hook may change.

  std::uint16_t detail = 0;          // The protocol::EntryDetail that a leader is to record.
  std::uint16_t leaders_detail = 0;  // The one that a follower has found.
  bool keeps_turn = false;           // Though the table does not call it quick.
  bool for_loader = false;           // Not the program's own, so it may use hidden descriptors.
  bool skippable = false;            // See protocol::kSkippable.
  bool has_set_registers = false;    // So the result is not to be put in them.
  bool ends_thread = false;
  bool announced = false;
  bool was_answered = false;
  bool has_reached_inputs = false;  // In a follower, the registers agree.
  bool has_other_data = false;      // A feature judges its data. See stage::DataDiffers.
  std::optional<long> answer;       // From a hook, in place of the kernel's.

  protocol::Entry leaders;  // Set in a follower only.
  std::uint64_t data_compared = 0;
  // How much room the program gave for each address that the kernel fills in.
  std::array<std::uint32_t, kMaxMessages> address_room;
};

// Code that every call runs through is a template on the type of the call.
template <typename T>
concept AnyCall = std::derived_from<T, Call>;

// A call whose role and row the compiler knows, so that little is left of the code that reads them.
// The fast path is the pipeline instantiated for such a type. A `Row` without kFrequent stands for
// any row that has nothing but numbers, and then only row() tells those apart.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): virtual ones would not fold away.
template <Role kRole, typename Row>
struct KnownCall : Call {
  KnownCall(Replica& caller, std::uint64_t call_number, const Arguments& values,
            const Description& row)
      : Call(caller, call_number, values, row, follows()) {}

  static constexpr Description description = Row::kDescription;
  static constexpr bool alone() { return kRole == Role::kAlone; }
  static constexpr bool records() { return kRole == Role::kLeader; }
  static constexpr bool follows() { return kRole == Role::kFollower; }
  static constexpr bool leads() { return kRole != Role::kFollower; }
  const Description& row() const {
    return description.has(syscalls::kFrequent) ? description : Call::description;
  }
  std::uint64_t amount(std::size_t index) const { return description.amount(arguments, index); }
  std::uint64_t amount_for(Argument buffer) const {
    return description.amount_for(arguments, buffer);
  }
  int value_of(auto label) const { return description.value_of(label, arguments); }

  // Unlike a loop, this is unrolled in time for the indexes to be constants.
  static void for_each(syscalls::ArgumentSet set, auto visit) {
    if constexpr (description.has(syscalls::kFrequent)) {
      [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
        ((set.contains(kIndex) ? visit(kIndex) : void()), ...);
      }(std::make_integer_sequence<int, description.arguments.size()>());
    } else {
      Call::for_each(set, visit);
    }
  }
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

inline constexpr Description kPseudoCall{syscalls::Where::kSpecial,
                                         syscalls::kQuick,
                                         syscalls::Reason::kNone,
                                         0,
                                         {{{syscalls::Kind::kLong}, {syscalls::Kind::kAddress}}}};

// For an event that is no system call.
inline Call make_pseudo_call(Replica& replica, protocol::Pseudo what = protocol::Pseudo::kNothing,
                             const Arguments& arguments = {}) {
  return {replica, static_cast<std::uint64_t>(what), arguments, kPseudoCall};
}

inline const Description& description_of(const protocol::Entry& entry) {
  return entry.is_pseudo() ? kPseudoCall : syscalls::describe(entry.number, entry.arguments);
}

inline Arguments arguments_in(const interpose::Registers& registers) {
  return {registers.rdi, registers.rsi, registers.rdx, registers.r10, registers.r8, registers.r9};
}

// The call in the thread's registers, which need not be in its canonical form.
inline protocol::Entry as_made(const Thread& thread) {
  return {static_cast<std::uint32_t>(thread.registers.rax), arguments_in(thread.registers)};
}

// The number by which the tracer, flow policies and injected faults know that call.
inline std::uint32_t tool_number(const Thread& thread) {
  return std::min(static_cast<std::uint32_t>(thread.registers.rax), protocol::kOtherCall);
}

// Hijacked code can jump to the vDSO's instructions with any number, so the site does not suffice.
inline bool is_vdso_call(const Call& call) {
  return call.description.has(syscalls::kInVdso) &&
         interpose::program_vdso.contains(call.thread().registers.rip);
}

}  // namespace variants

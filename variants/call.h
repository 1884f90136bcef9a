// One call on its way through the monitor. The same code runs in every variant:
//
//   announce()   the leader records the call and its input; a follower compares its own
//   perform()    the leader makes the real call; a follower does nothing
//   conclude()   the leader records the result and the output; a follower takes them over
//
// so a handler in calls/ reads as what the call does, once, for all variants.
#pragma once

#include <fcntl.h>

#include <cstdint>
#include <optional>

#include "interpose/syscalls/table.h"
#include "interpose/text.h"
#include "interpose/traps.h"
#include "mvx/plugin.h"
#include "variants/replica.h"

namespace variants {

namespace syscalls = interpose::syscalls;
using interpose::failed;
using interpose::sys;

struct Call {
  // The most messages that one sendmmsg or recvmmsg handles. Fewer than asked for is allowed.
  static constexpr std::size_t kMaxMessages = 64;

  Call(Replica& caller, std::uint64_t call_number, const syscalls::Arguments& values,
       const syscalls::Description& row)
      : replica(caller), number(call_number), arguments(values), description(row), real(values) {}

  protocol::Entry entry() const { return {number, arguments}; }
  Thread& thread() const { return replica.thread; }
  int integer(std::size_t index) const { return static_cast<int>(arguments[index]); }
  std::uint64_t amount(std::size_t index) const { return description.amount(arguments, index); }
  std::uint64_t amount_for(syscalls::Argument buffer) const {
    return description.amount_for(arguments, buffer);
  }

  Replica& replica;
  const std::uint64_t number;  // A system call's, or a protocol::Pseudo.
  syscalls::Arguments arguments;
  const syscalls::Description& description;

  syscalls::Arguments real;  // What the kernel gets, which a handler may change.
  bool keeps_turn = false;   // Though the table does not call it quick.
  bool for_loader = false;   // Not the program's own, so it may use hidden descriptors.
  bool skippable = false;    // See protocol::kSkippable.
  // It may bear on the keeper, pids, timers or a crash, which failover has to track.
  bool concerns_heir = the_variant.run().failover;

  std::uint16_t detail = 0;        // The other bits of protocol::EntryDetail.
  std::optional<long> answer;      // From a plugin, or an injected error.
  bool has_set_registers = false;  // So the result is not to be put in them.

  // The rest is set on the way.
  bool announced = false;
  protocol::Entry leaders = protocol::kNoCall;  // In a follower.
  std::uint16_t leaders_detail = 0;
  // A loose follower tries a call against several records. A divergence then jumps back to `trial`.
  void** trial = nullptr;
  std::size_t rest = 0;         // Of the record's frames, after the input.
  Backlog::Place obstacle = 0;  // The record that a search has ended at.
  std::string_view leaders_path;
  protocol::Extra extra = protocol::Extra::kUnknown;

  bool was_answered = false;
  bool awaits_plugins = false;
  mvx_call for_plugins;
  // For an argument that the kernel gets with other pids in it than the program has put there.
  alignas(8) std::array<std::byte, 1280> translated;
  bool discards = false;  // In the leader: the kernel has thrown the data away that it counts.
  bool has_reached_inputs = false;  // In a follower, the registers agree.
  std::uint64_t data_compared = 0;
  interpose::Text<96> redirected_path;
  // How much room the program gave for each address that the kernel fills in.
  std::array<std::uint32_t, kMaxMessages> address_room;
};

inline syscalls::Arguments arguments_in(const interpose::Registers& registers) {
  return {registers.rdi, registers.rsi, registers.rdx, registers.r10, registers.r8, registers.r9};
}

// Whether a signal has come by during a real call with this result, and ended it.
inline bool is_cut_short(const Thread& thread, long result) {
  return seldom(result == interpose::kRestart) ||
         (seldom(result == -EINTR) && thread.signals.disturbed);
}

// One real call on behalf of `call`, which a held signal keeps from starting or from blocking.
long make_real_call(const Call& call, std::uint32_t number, const syscalls::Arguments& arguments);

// The call in the thread's registers, which a shortcut has announced.
Call resume_call(Replica& replica);

void announce(Call& call);
long perform(Call& call);
long conclude(Call& call, long result);

inline long run_once(Call& call) { return conclude(call, perform(call)); }

// After a call that all variants have made.
void keep_books(Call& call, long result);

// conclude() without the output, for a result that the handler has come to by itself.
long share_result(Call& call, long result);
// For a result that each variant has come to by itself.
long confirm_result(Call& call, long result);

// For a call that acts on the caller only: the leader makes it, and if it works a follower does.
long run_in_each(Call& call);

}  // namespace variants

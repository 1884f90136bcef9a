// What the program believes about its signals.
#pragma once

#include <array>
#include <csignal>
#include <cstdint>
#include <optional>

#include "interpose/kernel.h"

namespace interpose {

using SignalSet = std::uint64_t;
inline constexpr int kSignalCount = 64;

constexpr SignalSet set_of(int signal) { return SignalSet{1} << (signal - 1); }

inline constexpr SignalSet kUnblockable = set_of(SIGKILL) | set_of(SIGSTOP);

// The signals that instructions raise. The kernel kills a thread that has one blocked when it is
// raised, so the monitor always handles them and never really blocks them.
inline constexpr SignalSet kTrapSignals = set_of(SIGILL) | set_of(SIGTRAP) | set_of(SIGBUS) |
                                          set_of(SIGFPE) | set_of(SIGSEGV) | set_of(SIGSYS);

constexpr bool is_trap_signal(int signal) {
  return signal >= 1 && signal <= kSignalCount && (set_of(signal) & kTrapSignals) != 0;
}

inline constexpr int kSeccompCode = 1;  // SYS_SECCOMP, an si_code of SIGSYS.

inline constexpr int kUserDispatchCode = 2;  // SYS_USER_DISPATCH, another.

// The kernel's struct sigaction.
struct SignalAction {
  static constexpr Address kDefault = 0;
  static constexpr Address kIgnore = 1;
  static constexpr std::uint64_t kHasRestorer = 0x04000000;

  Address handler = kDefault;
  std::uint64_t flags = 0;
  Address restorer = 0;
  SignalSet mask = 0;
};

// The kernel's stack_t.
struct SignalStack {
  Address base = 0;
  std::uint32_t flags = SS_DISABLE;
  std::uint32_t padding = 0;
  std::size_t size = 0;
};

struct ProcessSignals {
  std::array<SignalAction, kSignalCount> actions{};
  SignalSet handled = 0;
  // Takes no signal from outside. Its actions and masks exist only here.
  bool ignores_signals = false;
  bool relays = false;  // It still takes them, for relay_signal().

  const SignalAction& action(int signal) const { return actions[signal - 1]; }
};

struct ThreadSignals {
  SignalSet blocked = 0;
  // In place of `blocked` until the end of a call such as ppoll.
  std::optional<SignalSet> temporary;
  SignalStack stack;
  siginfo_t held{};  // Valid while Thread::holding.
  // Trap signals that were sent with kill and cannot be delivered yet.
  SignalSet deferred = 0;
  std::array<siginfo_t, 6> deferred_info{};
  // A signal that the program will not see has come by. It may have cut a call short.
  volatile bool disturbed = false;

  SignalSet effective_mask() const { return temporary.value_or(blocked); }
};

}  // namespace interpose

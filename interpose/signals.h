// Virtual signals: the program's actions and masks, and the signal that a thread holds.
//
// The kernel sees the monitor's handler wherever the program has one. When it runs, the thread
// holds that one signal and really blocks the other handled ones, which therefore stay queued in
// the kernel, in order, until the handler of the interposer has the held one delivered.
#pragma once

#include "interpose/signal_state.h"
#include "interpose/thread.h"

namespace interpose {

// At the start of a program. What the kernel has for signals other than traps already matches.
void start_signals(Thread& thread, SignalSet blocked, SignalSet ignored, bool ignores_signals);

// These change whether a process ignores signals, as a follower does. All its threads must block
// all signals but traps.
void start_taking_signals(Thread& thread);
void start_relaying(Thread& thread);

// Needs the lock. `signal` is valid and can be caught.
void set_action(Thread& thread, int signal, SignalAction action);
SignalSet ignored_signals(const Process& process);

// What the kernel should block while the program blocks `mask`.
SignalSet real_mask(const Thread& thread, SignalSet mask);

// Changes the program's mask, unless a signal is held that the old mask let in: then the result is
// kNotStarted.
long set_mask(Thread& thread, SignalSet mask);
// Brings the kernel's mask in line with the program's.
void apply_mask(Thread& thread);

// Really blocks everything, and returns what apply_real_mask() needs to undo that.
SignalSet block_all_signals();
void apply_real_mask(SignalSet mask);

// For the real handler. Returns whether the signal is now held. `mask` is the one that the kernel
// will restore.
bool hold_signal(Thread& thread, const siginfo_t& info, SignalSet& mask);

// Holds a deferred trap signal that is no longer blocked, if there is one and none is held.
void hold_deferred_signal(Thread& thread);
// Removes and returns a deferred trap signal that is in `set`.
std::optional<siginfo_t> take_deferred_signal(Thread& thread, SignalSet set);

// Returns the held signal if the program's handler is to run for it. Otherwise, as when another
// thread has just changed the action, it goes back to the kernel. The caller must deliver it.
std::optional<siginfo_t> take_held_signal(Thread& thread);
// For a thread that has all signals blocked, and is about to exit or to ignore signals.
void give_back_held_signal(Thread& thread);

// Holds a signal that the program handles and does not block, ahead of any that is held.
void force_signal(Thread& thread, const siginfo_t& info);

// Ends the process as the signal's default action does. A core dump has `thread.registers`.
[[noreturn]] void die_by_signal(const Thread& thread, int signal);

}  // namespace interpose

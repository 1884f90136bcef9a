// The program's timers, which belong to the leader's process and end with it. With failover every
// variant knows how they are set, so that a successor can set its own.
#pragma once

#include <csignal>

#include "variants/engine/call.h"

namespace variants {

// After a call on a timer has succeeded, in all variants. For the leader's timer_create it may
// change the id.
void note_timers(Call& call);
// At the start of a program, since interval timers survive execve.
void note_interval_timers(Call& call);
// In the child of a fork.
void forget_timers();

// The kernel's id for a timer that the program names.
int real_timer(int id);

bool are_all_timers_known();
// For the old leader. A timer that fires once is its own if it was due before the handover, and
// otherwise the successor's.
void await_due_timers();
bool comes_again_in_successor(const siginfo_t& info);
void cancel_interval_timers();
// Deleting a timer may take back its pending signal, so this waits until all threads have handed
// their signals over.
void delete_timers();

void restore_timers();

void carry_timers(Carrier& carrier);

}  // namespace variants

// The instructions besides `syscall` that enter the monitor, and those that fault.
#pragma once

#include "rdtsc/traps.h"
#include "variants/engine/exec_state.h"
#include "variants/engine/stages.h"

namespace variants {

// RDTSC, RDTSCP and CPUID.
void handle_instruction(Replica& replica);
// Any fault, including those by which the three above are trapped.
void handle_fault(Replica& replica);
// `int 0x80`.
void refuse_foreign_call(Replica& replica);

// What the program has asked for with PR_SET_TSC. Children and later programs inherit it.
struct CounterMode {
  bool is_forbidden = false;
  bool faults = false;  // The same, but for the replay of an old recording.
};

CounterMode& counter_mode(const ThreadVariables& thread);
void forbid_counter(Replica& replica, bool forbids);

struct InstructionHooks {
  static void on(stage::Inheriting& at, Replica& parent) {
    counter_mode(at.child) = counter_mode(parent);
  }
  static void on(stage::CrossingExec& at, Replica& replica) {
    at.state.carry(counter_mode(replica));
  }
  static void on(stage::ProgramStarting&, Call& call) {
    if (counter_mode(call.replica).is_forbidden) rdtsc::trap_counter();
  }
};

}  // namespace variants

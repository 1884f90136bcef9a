// The stages at which features get to see a call or a thread.
//
// The engine knows no feature. It runs the hooks of a stage, and monitor/features.h says whose
// those are and in which order they run. A hook is a static function `on(stage::Name&, subject)`.
// It may change the members of its stage that are not const. Once one has set `is_done`, the later
// hooks of that stage are left out.
#pragma once

#include <elf.h>

#include <csignal>
#include <span>

#include "interpose/spawn.h"
#include "variants/engine/call.h"
#include "variants/engine/mismatch.h"

namespace variants {

class ExecState;

// Returns the stage as the hooks have left it. It is defined where the features are composed.
template <typename Stage, typename Subject>
Stage run_hooks(Stage stage, Subject& subject);

// Asks each optional feature again whether it has to see the calls of this thread.
void review_features(Replica& replica);

namespace stage {

// At these stages, an optional feature's hooks run only if its `sees_every_call` says so. A plain
// run pays one branch for each. Their members are plain numbers, which stay in registers.
struct Frequent {};

// A hook may end one of these with a result.
struct Answerable : Frequent {
  void answer(long value) {
    is_done = true;
    result = value;
  }

  bool is_done = false;
  long result = 0;
};

// The stages of a call, in their order. Their subject is the Call.

// The thread has entered the monitor with a system call. A hook may deal with the whole of it.
struct Entered : Frequent {
  bool is_done = false;
};
// No signal comes first, so the call is going to be made. A hook may answer, mark or stop it.
struct Admitting : Frequent {};
// In a leader: hooks change Call::real to what the kernel is to get.
struct Translating : Frequent {};
// A leader is about to record the call, with Call::detail.
struct Announcing : Frequent {};
// A leader has recorded the call and its input, or a follower has found its own to be the same.
struct Announced : Frequent {};
// A hook may give the result in place of the handler. It has to share that itself.
struct Intercepting : Answerable {};
struct Handling : Frequent {};
// A leader is about to give up the turn for the real call. A hook may fail the call.
struct Performing : Answerable {};
// A hook may see the call through the kernel, by means of make_real_call().
struct Calling : Answerable {
  bool is_nudged;  // The call owes an interruption. See signal_delivery.h.
};
// A hook may execute the instruction itself.
struct EnteringKernel : Answerable {
  std::uint32_t number;
  const Arguments& arguments;
};
// A leader has the turn again. Hooks may change what the call returns.
struct Performed : Frequent {
  long returned;
};
// The variants have shared the result and the output. Hooks may change what a follower gets.
struct Concluded : Frequent {
  long returned;
};
struct Handled : Frequent {};
// The call has had its effect, of which all variants may take note.
struct Completed : Frequent {
  const long returned;
};
// The result is about to go into the registers. It may be kNotStarted or kRestart.
struct Returning : Frequent {
  const long returned;
};
// Any record is about to end. A leader's hook may let the turn end with it.
struct RecordEnding : Frequent {
  bool ends_turn = false;
};
// It has ended, and the thread will run the program's code next, unless it exits.
struct RecordEnded : Frequent {};
// The counterpart of Entered.
struct Left : Frequent {};

// Other stages whose subject is the Call.

// For an event that is no system call. A hook that matches it with a record itself says whether it
// has found one.
struct AnnouncingEvent {
  bool is_done = false;
  bool has_record = true;
};
// It has not, and the event is about to end.
struct EndingWithoutRecord {};
// The thread has had the turn for long. A hook may keep it from passing that at this call.
struct OfferingTurn {
  bool is_done = false;
};
// A follower's memory at `own` differs from the leader's. A hook may excuse that.
struct BytesDiffer {
  const ComparedBytes what;
  const std::span<const std::byte> leaders;
  const Address own;
  bool is_done = false;
};
// Nothing has, and it is the data that the call sends or stores. A hook may take on the judging of
// that. It then gets the leader's later pieces too, and sees to the verdict at Announced and
// Concluded.
struct DataDiffers {
  const std::span<const std::byte> leaders;
  bool is_done = false;
};
// A follower cannot go on. Its Call is const, and some hook does not return.
struct Diverged {
  const Mismatch& mismatch;
};
// The thread's program is about to be loaded, and has been.
struct ProgramStarting {
  const interpose::ExecTarget& target;
  const char* first_path;  // Null unless it is the run's first program.
  const interpose::Strings arguments;
  const interpose::Strings environment;
  const std::span<const Elf64_auxv_t> auxiliary;
};
struct ProgramLoaded {
  const interpose::ExecTarget& target;
  const Range dynamic_linker;
};

// The stages of a thread. Their subject is the Replica.

// The monitor has been executed, and the thread has yet to open its ring.
struct MonitorStarted {};
// It has entered the monitor for any reason. A hook may send it back without handling the event.
struct Event : Frequent {
  bool is_done = false;
};
// It has handled an event that is no system call.
struct Resuming : Frequent {};
// It is a leader's, and has lost its last follower.
struct GoingAlone {};
// It is a follower's, and has come upon a frame that is about no call in particular.
struct Passing {
  const Frame& frame;
};
// It waits for another variant: for its agreement, or at the end of a paused ring.
struct Waiting {};
// It is a leader's, and is about to end the record of a pre-emption.
struct Preempted {};

// Its call has been set up to be made again.
struct Repeating {};
// It is about to enter the program's handler for a signal, or to die of a fault.
struct TakingSignal {
  const siginfo_t& info;
  const bool is_fatal = false;
};
// The program has taken a signal by waiting for it or reading it.
struct SignalAccepted {
  const int signal;
};
struct LeftHandler {};
// In a leader, hooks may change what RDTSC or RDTSCP has read.
struct CounterRead {
  const protocol::Pseudo instruction;
  std::uint64_t value;
};

// It is about to make a thread or a process. Hooks copy what the child is to inherit.
struct Inheriting {
  const interpose::CloneRequest& request;
  const ThreadVariables& child;
};
// It is the child of a fork, and has the lock. Hooks reset the state of the address space.
struct Forked {};
// It is new, and about to write or read its first frame.
struct ChildStarted {
  const interpose::CloneRequest& request;
};

// It is about to open a program for execve. A hook may have other files taken for those named.
struct OpeningProgram {
  const int directory;
  const char* const path;
  const int flags;
  interpose::Substitute substitute = nullptr;
};
// That has worked, but a hook may still fail it.
struct ProgramOpened {
  const OpeningProgram asked;
  interpose::ExecTarget& target;
  long error = 0;
};
// It is about to execute the monitor, or that has just started. Hooks carry their state across.
struct CrossingExec {
  ExecState& state;
};
// The kernel has refused to execute the monitor.
struct ExecFailed {
  const long error;
};
// It is about to end or to execute another program, alone or with its whole process.
struct Exiting {
  const bool is_last;
};
// It has ended its last record.
struct Exited {};
// It is a leader's, and its process is about to end as the program wants.
struct Dying {};

}  // namespace stage

}  // namespace variants

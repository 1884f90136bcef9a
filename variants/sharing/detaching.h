// Processes that share memory, running in parallel.
//
// A process starts **attached**: it runs only with the shared turn, and may then use all its shared
// memory. One that keeps others waiting **detaches**. It then has the turn only in the monitor, and
// can use only the pages that it has a **lease** of. A page has one writer or many readers.
//
// - A detached process asks for a lease when it faults. Leases change hands only under the turn, so
//   the tickets order every pair of accesses that conflict, and followers repeat that order.
// - A lease is taken freely from a process that is in the monitor. One that is running is asked for
//   it, and gives it up at its next event, or else is pre-empted.
// - A page that has changed hands, such as that of a counter, is leased for one instruction at a
//   time, unless the process keeps coming back to it.
// - An attached process first takes all leases of whatever it has mapped, so it needs no
//   protections. A process attaches for each call that may use or change its shared memory.
// - All this costs some 10 µs a fault. A process that loses more by it than it gains stays attached
//   for a while, as one with several threads always does.
#pragma once

#include "variants/engine/call.h"
#include "variants/engine/stages.h"
#include "variants/memory/access_limits.h"
#include "variants/order/turn.h"
#include "variants/sharing/leases.h"

namespace variants {

// For each tick of a leader's thread.
void consider_detaching(Replica& replica);
// For the real signal handler: the access for which the thread lacks a lease, or 0.
void note_lease_fault(int access);
// For a thread that parks for a handover, which is over before it may detach again. It needs no
// turn.
void stay_attached(Replica& replica);

// The process is detached, or would like to be.
inline constinit bool seeks_parallelism = false;

struct SharingHooks {
  static void on(stage::Event& at, auto& replica) {
    if (unlikely(seeks_parallelism)) at.is_done = handle_event(replica);
  }
  static void on(stage::Entered&, AnyCall auto& call) {
    if (is_concerned(call)) prepare_call(call);
  }
  static void on(stage::AnnouncingEvent&, Call& call) {
    if (is_concerned(call)) prepare_event(call.replica);
  }
  // A handler may go on to use a futex in shared memory.
  static void on(stage::Performed&, AnyCall auto& call) {
    if (call.description.where == syscalls::Where::kSpecial && is_concerned(call))
      resume_call(call);
  }
  static void on(stage::RecordEnding& at, AnyCall auto& call) {
    if (is_concerned(call)) at.ends_turn = prepare_to_run(call);
  }
  static void on(stage::Passing& at, Replica& replica);
  static void on(stage::Inheriting& at, Replica& parent);
  static void on(stage::GoingAlone&, Replica& replica) { stay_attached(replica); }

 private:
  static bool is_concerned(const AnyCall auto& call) {
    return call.records() && unlikely((lease_table().count.load(std::memory_order_relaxed) |
                                       std::uint32_t{seeks_parallelism}) != 0);
  }
  [[gnu::noinline]] static bool handle_event(Replica& replica);
  [[gnu::noinline]] static void prepare_event(Replica& replica);
  [[gnu::noinline]] static void prepare_call(Call& call);
  [[gnu::noinline]] static void resume_call(Call& call);
  // Returns whether it is to run detached.
  [[gnu::noinline]] static bool prepare_to_run(Call& call);
};

}  // namespace variants

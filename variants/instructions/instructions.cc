#include "variants/instructions/instructions.h"

#include <sys/prctl.h>

#include <csignal>

#include "interpose/jumps.h"
#include "interpose/rewriter.h"
#include "interpose/signals.h"
#include "rdtsc/cpuid.h"
#include "rdtsc/instructions.h"
#include "rdtsc/segment_limit.h"
#include "variants/engine/pipeline.h"
#include "variants/engine/thread_end.h"
#include "variants/memory/mapped_stores.h"
#include "variants/scheduling/preemption.h"
#include "variants/state/channel.h"

namespace variants {

namespace {

using interpose::Event;
using protocol::Pseudo;

MVX_PER_THREAD PerThread<CounterMode> counter_modes;

void handle_programs_fault(Replica& replica) {
  Thread& thread = replica.thread;
  if (preempted_first(replica, 0)) return;

  siginfo_t info = thread.fault.info;
  Call call = make_pseudo_call(
      replica, Pseudo::kFault,
      {static_cast<std::uint64_t>(info.si_signo), thread.registers.rip, address_of(info.si_addr)});
  // A report needs the leader's stack, should the followers not fault too.
  const bool is_handled = has_handler_for_fault(thread, info.si_signo);
  if (!is_handled) call.detail = protocol::kHeld | protocol::kCrash;
  // A successor has to know how far the leader has got.
  if (!is_handled && replica.records() && settings().failover) record_stores(replica);
  announce_event(call);
  // The leader may park while it is held here, and after a handover the event starts again. So a
  // follower keeps the registers of the fault until the leader has gone on.
  if (is_handled && replica.follows()) next_frame(replica);
  if (deliver_fault(replica, info)) return end_event(call);
  // The handler's frame does not fit on the stack, for which the kernel raises SIGSEGV.
  const bool lacks_stack = is_handled && info.si_signo != SIGSEGV;
  if (lacks_stack) info = make_stack_fault();
  if (lacks_stack && deliver_fault(replica, info)) return end_event(call);

  run_hooks(stage::TakingSignal{info, true}, replica);
  accept_death(replica);
  // If the instruction faults again, a core dump shows the program and not the monitor.
  // An isolated program must never run with its signals blocked.
  const bool repeats = !is_isolated && !lacks_stack && info.si_signo != SIGTRAP &&
                       info.si_signo != SIGSYS && !interpose::is_rewritten(thread.registers.rip);
  if (replica.follows() || !repeats) die_by(replica, info.si_signo);
  if (replica.records()) replica.writer.publish();
  interpose::block_all_signals();  // A blocked fault kills.
}

// The program has asked for the general protection fault that RDTSC raises in it.
void fault_on_counter(Replica& replica, std::size_t instruction_size) {
  constexpr std::uint64_t kGeneralProtection = 13;
  Thread& thread = replica.thread;
  thread.registers.rip -= instruction_size;
  thread.event = Event::kFault;
  thread.fault = {
      .info = {}, .error_code = 0, .trap_number = kGeneralProtection, .page_fault_address = 0};
  thread.fault.info.si_signo = SIGSEGV;
  thread.fault.info.si_code = SI_KERNEL;
  handle_programs_fault(replica);
}

void handle_segment_limit(Replica& replica, const rdtsc::SegmentLimit& instruction) {
  if (preempted_first(replica, 0)) return;
  interpose::Registers& registers = replica.thread.registers;
  Call call = make_pseudo_call(replica, Pseudo::kSegmentLimit, {instruction.selector(registers)});
  const bool has_record = announce_event(call);
  std::int64_t limit = instruction.execute(registers);
  if (has_record) share(call, limit);
  instruction.complete(registers, limit);
  if (!has_record) return end_without_record(call);
  let_others_run(call);
  end_event(call);
}

}  // namespace

void handle_instruction(Replica& replica) {
  Thread& thread = replica.thread;
  const Event event = thread.event;
  const std::size_t size = event == Event::kRdtscp ? 3 : 2;
  if (counter_mode(replica).faults && event != Event::kCpuid)
    return fault_on_counter(replica, size);
  if (preempted_first(replica, size)) return;
  const auto leaf = static_cast<std::uint32_t>(thread.registers.rax);
  const std::uint64_t subleaf =
      rdtsc::has_subleaves(leaf) ? static_cast<std::uint32_t>(thread.registers.rcx) : 0;
  Call call =
      event == Event::kCpuid
          ? make_pseudo_call(replica, Pseudo::kCpuid, {subleaf << 32 | leaf})
          : make_pseudo_call(replica, event == Event::kRdtsc ? Pseudo::kRdtsc : Pseudo::kRdtscp);
  if (!announce_event(call)) {
    rdtsc::complete(thread, rdtsc::execute(thread));
    return end_without_record(call);
  }
  rdtsc::Answer answer;
  if (replica.leads()) {
    const Locked locked(replica);
    answer = rdtsc::execute(thread);
  }
  if (replica.leads() && event != Event::kCpuid) {
    const stage::CounterRead read{Pseudo{call.number},
                                  std::uint64_t{answer.edx} << 32 | answer.eax};
    const std::uint64_t value = run_hooks(read, replica).value;
    answer.eax = value;
    answer.edx = value >> 32;
  }
  share(call, answer);
  rdtsc::complete(thread, answer);
  let_others_run(call);
  end_event(call);
}

void handle_fault(Replica& replica) {
  Thread& thread = replica.thread;
  std::optional<rdtsc::SegmentLimit> segment_limit;
  {
    const Locked locked(replica);
    segment_limit = rdtsc::SegmentLimit::at_fault(thread);

    // Another thread may have rewritten the instruction since it trapped.
    if (!segment_limit && !rdtsc::claim_fault(thread, settings().rewrite) &&
        interpose::is_rewritten(thread.registers.rip) && thread.fault.info.si_code == SI_KERNEL &&
        thread.fault.info.si_signo == SIGSEGV) {
      return;
    }
  }
  if (segment_limit) return handle_segment_limit(replica, *segment_limit);
  thread.event == Event::kFault ? handle_programs_fault(replica) : handle_instruction(replica);
}

// The 32-bit calls have other numbers and other structures.
void refuse_foreign_call(Replica& replica) {
  if (preempted_first(replica, interpose::kSiteSize)) return;
  Call call = make_pseudo_call(replica, Pseudo::kForeignCall);
  announce_event(call);
  notify(replica, protocol::Notice::kForeignCall);
  end_call(call, -ENOSYS);
}

CounterMode& counter_mode(const ThreadVariables& thread) { return counter_modes.of(thread); }

// The real trap is the monitor's, which passes the fault on.
void forbid_counter(Replica& replica, bool forbids) {
  counter_mode(replica) = {forbids, forbids};
  if (forbids) rdtsc::trap_counter();
}

template <>
long handle<"set_counter_mode">(Call& call) {
  if (call.integer(1) != PR_TSC_ENABLE && call.integer(1) != PR_TSC_SIGSEGV)
    return share_result(call, -EINVAL);
  forbid_counter(call.replica, call.integer(1) == PR_TSC_SIGSEGV);
  return share_result(call, 0);
}

template <>
long handle<"get_counter_mode">(Call& call) {
  const int mode = counter_mode(call.replica).is_forbidden ? PR_TSC_SIGSEGV : PR_TSC_ENABLE;
  return confirm_result(call, store(call.arguments[1], mode) ? 0 : -EFAULT);
}

}  // namespace variants

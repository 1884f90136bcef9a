// The signal handler of an isolated monitor.
//
// The return from a handler is a system call, so it leaves the selector open. It must therefore
// never lead to the program's code, or to where the program has jumped. It leads into the monitor,
// with the monitor's rights, and the thread leaves that by the gate.
#include "interpose/signals.h"

#include <algorithm>

#include "interpose/handler.h"
#include "interpose/isolation/code_guard.h"
#include "interpose/isolation/disarming.h"
#include "interpose/isolation/gate.h"
#include "interpose/lock.h"
#include "interpose/program_memory.h"
#include "interpose/traps.h"
#include "interpose/vector_state.h"

namespace interpose {
namespace {

using guarded::Outcome;

constexpr std::string_view kTrespass = "the program has jumped into the monitor";

bool is_between(Address address, const char* start, const char* end) {
  return Range{address_of(start), address_of(end)}.contains(address);
}

// The program can claim any event that it could also have had.
void take_event(Thread& thread, Event event, Address rip) {
  using enum Event;
  constexpr Event kOfStubs[] = {kCall,         kRdtsc,     kRdtscp, kCpuid,     kDetourEntry,
                                kDetourReturn, kLockEntry, kPause,  kBreakpoint};
  if (std::ranges::find(kOfStubs, event) == std::end(kOfStubs)) fail(kTrespass);
  thread.registers.rip = rip;
  thread.own_memory = {};
  thread.event = event;
  in_mailbox<Event>(thread, THREAD_EVENT) = kNone;
}

void read_mailbox(Thread& thread) {
  take_event(thread, in_mailbox<Event>(thread, THREAD_EVENT), in_mailbox(thread, THREAD_RIP));
}

// A thread that has begun a stub counts as in the monitor, as it does without isolation.
void complete_entry(Thread& thread) {
  Registers& registers = thread.registers;
  if (is_between(registers.rip, mvx_isolated_gate_spilled, mvx_isolated_gate_entered)) {
    registers.rax = in_mailbox(thread, THREAD_RAX);
    registers.rcx = in_mailbox(thread, THREAD_RCX);
    registers.rdx = in_mailbox(thread, THREAD_RDX);
  }
  if (is_between(registers.rip, mvx_isolated_gate, mvx_isolated_gate_entered))
    return read_mailbox(thread);
  if (monitor_code().contains(registers.rip)) fail(kTrespass);
  if (in_mailbox<Event>(thread, THREAD_EVENT) == Event::kNone) return;
  for (const std::size_t step : kStepsOfStub) {
    StubBytes stub;
    guarded::copy_code(stub, registers.rip - step);
    if (starts_stub(stub))
      return take_event(thread, Event{event_of_stub(stub)}, next_of_stub(stub));
  }
}

Outcome run_after_fetch(Address address, Address rip) {
  while (const std::optional<Address> place = guarded::enable_code(address)) {
    if (!guarded::disarm(*place, rip))
      fail(
          "the program cannot be isolated, since its code holds the bytes of WRPKRU, XRSTOR or "
          "WRGSBASE");
  }
  return Outcome::kRedirected;
}

bool is_denied_access(const siginfo_t& info) {
  return info.si_signo == SIGSEGV && (info.si_code == SEGV_ACCERR || info.si_code == SEGV_PKUERR);
}

// For a fault of the program's code or the guest's, which the guard on code may have caused.
Outcome claim_fault(const siginfo_t& info, ucontext_t& context, bool is_guest) {
  const Address rip = registers_of(context).rip;
  const bool is_general = info.si_signo == SIGSEGV && info.si_code == SI_KERNEL;
  const Address address = is_general ? rip : address_of(info.si_addr);
  const int access = access_of(context);
  const bool is_claimed =
      is_general ? guarded::has_disarmed({rip, rip + 1})
                 : is_denied_access(info) &&
                       (guarded::code_protection_at(address) & access & ~PROT_READ) != 0;
  if (!is_claimed || guest_range().contains(address) != is_guest) return Outcome::kNotOurs;
  // The memory that is read now may not be there.
  apply_real_mask(~kTrapSignals);
  const OwnMemory own(is_guest ? guest_range() : Range{});
  if (!is_guest) the_lock.lock();
  const Outcome outcome = is_general            ? guarded::run_disarmed(context)
                          : access == PROT_EXEC ? run_after_fetch(address, rip)
                                                : guarded::run_store_to_code(context, address);
  if (!is_guest) the_lock.unlock();
  block_all_signals();
  return outcome;
}

void on_signal_in_monitor(int signal, siginfo_t& info, ucontext_t& context) {
  Registers& interrupted = registers_of(context);
  if (interrupted.rip == address_of(mvx_trespass)) fail(kTrespass);
  if (is_between(interrupted.rip, mvx_isolated_exit, mvx_isolated_exit_end))
    interrupted.rip = address_of(mvx_resume);
  const Address address = address_of(info.si_addr);
  if (is_denied_access(info) && access_of(context) == PROT_WRITE &&
      (guarded::code_protection_at(address) & PROT_WRITE) != 0)
    return guarded::open_code(pages_of(address, 1));
  on_signal(signal, &info, &context);
}

void on_signal_in_guest(Thread& thread, int signal, siginfo_t& info, ucontext_t& context) {
  Registers& interrupted = registers_of(context);
  if (is_between(interrupted.rip, mvx_back_to_guest, mvx_back_to_guest_end))
    interrupted.rip = thread.guest_rip;
  interrupted.rip = guarded::original_of(interrupted.rip);
  if (!monitor_code().contains(interrupted.rip)) {
    if (claim_fault(info, context, true) == Outcome::kNotOurs) on_signal(signal, &info, &context);
  } else if (signal == SIGSYS && info.si_code == kUserDispatchCode) {
    // The guest has called a function of the monitor's.
    const Registers& r = interrupted;
    interrupted.rax = unchecked_call(info.si_syscall, {r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9});
  } else {
    on_signal_in_monitor(signal, info, context);
  }
  thread.guest_rip = std::exchange(interrupted.rip, address_of(mvx_back_to_guest));
}

void on_signal_in_program(Thread& thread, int signal, siginfo_t& info, ucontext_t& context) {
  Registers& interrupted = registers_of(context);
  thread.own_memory = {};
  interrupted.rip = guarded::original_of(interrupted.rip);
  thread.registers = interrupted;
  complete_entry(thread);
  const Outcome outcome = claim_fault(info, context, false);
  if (thread.event != Event::kNone) {
    interrupted.rip = reinterpret_cast<Address>(mvx_gate_saved);
    if (outcome == Outcome::kNotOurs) on_signal(signal, &info, &context);
    return;
  }
  if (outcome == Outcome::kDone && (interrupted.rflags & kTrapFlag) != 0) {
    siginfo_t step{};
    step.si_signo = SIGTRAP;
    step.si_code = TRAP_TRACE;
    step.si_addr = reinterpret_cast<void*>(interrupted.rip);
    on_signal(SIGTRAP, &step, &context);
  } else if (outcome == Outcome::kNotOurs) {
    // Natively, nothing would be mapped there.
    if (signal == SIGSEGV && info.si_code == SEGV_PKUERR) info.si_code = SEGV_MAPERR;
    on_signal(signal, &info, &context);
  }
  if (thread.event == Event::kNone) thread.registers = interrupted;
}

}  // namespace
}  // namespace interpose

extern "C" [[gnu::used]] void mvx_read_mailbox(interpose::Thread* thread) {
  interpose::read_mailbox(*thread);
}

extern "C" [[gnu::used]] void mvx_on_isolated_signal(int signal, siginfo_t* info,
                                                     ucontext_t* context, int selector) {
  using namespace interpose;
  constexpr std::uint16_t kLongModeCode = 0x33;
  Thread& thread = current_thread();
  if (selector == SELECTOR_ALLOW) return on_signal_in_monitor(signal, *info, *context);
  if (thread.guest.is_running) return on_signal_in_guest(thread, signal, *info, *context);

  Registers& interrupted = registers_of(*context);
  // The return would go to the low half of the monitor's address.
  if (static_cast<std::uint16_t>(context->uc_mcontext.gregs[REG_CSGSFS]) != kLongModeCode)
    fail("the program has left 64-bit mode");
  // The kernel would take the thread to be in a handler, and put the frame wherever that points.
  if (Range{address_of(thread.stack_top), address_of(&thread)}.contains(interrupted.rsp))
    fail(kTrespass);
  if (is_between(interrupted.rip, mvx_isolated_exit, mvx_isolated_exit_end)) {
    on_signal_in_monitor(signal, *info, *context);
  } else {
    on_signal_in_program(thread, signal, *info, *context);
  }
  interrupted.rip = thread.event != Event::kNone ? reinterpret_cast<Address>(mvx_gate_saved)
                                                 : address_of(mvx_resume);
  interrupted.rflags &= ~(kTrapFlag | kAlignmentCheckFlag);
  const OwnMemory own;
  set_saved_rights(address_of(context->uc_mcontext.fpregs), 0);
}

// Where every event of the interposer arrives.
#include "interpose/handler.h"
#include "interpose/program_memory.h"
#include "interpose/rewriter.h"
#include "interpose/signals.h"
#include "interpose/syscalls/equivalents.h"
#include "rdtsc/cpuid.h"
#include "rdtsc/instructions.h"
#include "rdtsc/traps.h"
#include "variants/builds/call_classes.h"
#include "variants/builds/following.h"
#include "variants/builds/own_files.h"
#include "variants/builds/private_calls.h"
#include "variants/calls/dispatch.h"
#include "variants/calls/exit.h"
#include "variants/calls/temporary_names.h"
#include "variants/channel.h"
#include "variants/debugger.h"
#include "variants/detours.h"
#include "variants/domain.h"
#include "variants/exchange.h"
#include "variants/failover/blocked_calls.h"
#include "variants/failover/keeper.h"
#include "variants/failover/parking.h"
#include "variants/failover/pids.h"
#include "variants/holdings.h"
#include "variants/mapped_stores.h"
#include "variants/plugins/functions.h"
#include "variants/plugins/plugins.h"
#include "variants/preemption.h"
#include "variants/sandbox/seccomp.h"
#include "variants/shortcuts/shortcuts.h"
#include "variants/signal_delivery.h"
#include "variants/tools/tools.h"
#include "variants/tools/tracing.h"

namespace variants {
namespace {

using interpose::Event;
using interpose::kNotStarted;
using protocol::Pseudo;

constexpr std::array<std::uint8_t, 2> kSyscallInstruction = {0x0f, 0x05};

// A follower gets to its next event early when the leader was pre-empted at an arbitrary point on
// the way there. It steps back over the instruction and is pre-empted now.
bool preempted_first(Replica& replica, std::size_t instruction_size) {
  if (!replica.follows() || replica.loose() || !replica.next_is(Tag::kPreempted)) [[likely]] {
    return false;
  }
  replica.thread.registers.rip -= instruction_size;
  replica.thread.event = Event::kInterrupt;
  apart<follow_preemption>(replica);
  return true;
}

// Another build may not make this call, and would run on past the place where the turn had changed.
bool is_bad_place_for_turn(const Call& call) {
  constexpr std::uint32_t kEndlessRun = 4096;
  return the_variant.run().mixed && call.number <= UINT32_MAX &&
         call.replica.calls_in_this_turn < kEndlessRun &&
         (call.keeps_turn || class_of(call) <= CallClass::kHint);
}

void let_others_run(const Call& call) {
  Replica& replica = call.replica;
  if (replica.records() && has_had_long_turn(replica) &&
      (replica.turn_held == protocol::Domain::kNone || !apart<is_bad_place_for_turn>(call)))
    offer_turn(replica);
}

// A library's look at the kernel's settings, such as malloc takes. It never blocks.
bool reads_setting(const Call& call) {
  if (call.number != SYS_openat && call.number != SYS_read && call.number != SYS_close)
    return false;
  const Address path =
      call.number == SYS_openat
          ? call.arguments[1]
          : interpose::address_of(holding(call.replica, call.integer(0)).name.data());
  const char second = interpose::load<std::array<char, 4>>(path).value_or(std::array<char, 4>{})[1];
  if (mostly(second != 'p' && second != 's')) return false;
  const auto begins = [path](std::string_view prefix) {
    return path != 0 && mvx_common_prefix(interpose::address_of(prefix.data()), path,
                                          prefix.size()) == std::ssize(prefix);
  };
  return begins("/proc/sys/") || begins("/sys/devices/system/");
}

bool is_plain_io(std::uint32_t number) {
  using enum syscalls::Family;
  const syscalls::Family family = syscalls::find_syscall(number).family;
  return (family == kFile || family == kDescriptor || family == kNetwork) &&
         number != SYS_close_range;
}

bool signal_comes_first(Replica& replica) {
  if (replica.follows()) return !replica.next_is(Tag::kEntry);
  return seldom(replica.thread.holding) && !is_in_half_made_call(replica);
}

void rewrite_call_site(Replica& replica) {
  const Locked locked(replica);
  interpose::rewrite_site(replica.thread.registers.rip - interpose::kSiteSize, kSyscallInstruction,
                          Event::kCall);
}

void handle_call(Replica& replica) {
  Thread& thread = replica.thread;
  const protocol::Run& run = the_variant.run();
  const interpose::Registers& registers = thread.registers;
  auto number = static_cast<std::uint32_t>(registers.rax);
  // Unwinders recognise a signal frame by the bytes of its trampoline.
  if (seldom(thread.trapped) && run.rewrite_calls && number != SYS_rt_sigreturn)
    apart<rewrite_call_site>(replica);

  syscalls::Arguments arguments = arguments_in(registers);
  if (seldom(both(run.keeps_books, syscalls::may_have_general_form(number))))
    syscalls::make_canonical(number, arguments);
  Call call(replica, number, arguments, syscalls::describe(number, arguments));
  if (seldom(run.mixed)) {
    mark_loading(call);
    if (is_plain_io(number) && mostly(!pids_are_aliased())) call.concerns_heir = false;
    call.keeps_turn = !replica.loose() && reads_setting(call);
  }
  const StoreCheckpoint checkpoint(call);
  if (!replica.alone() && seldom(align_name_draws(call))) return;
  if (replica.loose()) {
    if (run.has_tools) apart<apply_tools>(call);
    return apart<follow_loosely>(call);
  }

  if (preempted_first(replica, interpose::kSiteSize)) return;
  if (seldom(signal_comes_first(replica)) && !call.skippable)
    return apart<end_call>(call, kNotStarted);
  if (seldom(run.has_tools)) apart<apply_tools>(call);
  if (seldom(replica.sandbox.filters != nullptr) && replica.leads()) apart<apply_filters>(call);
  announce(call);
  const long result = dispatch(call);
  keep_books(call, result);
  if (seldom(replica.owed.due) && mostly(number != SYS_rt_sigreturn)) replica.owed = {};
  if (call.description.has(syscalls::kQuick) && mostly(!call.skippable)) let_others_run(call);
  end_call(call, result);
}

// The 32-bit calls have other numbers and other structures.
void refuse_foreign_call(Replica& replica) {
  if (preempted_first(replica, interpose::kSiteSize)) return;
  Call call = make_pseudo_call(replica, Pseudo::kForeignCall);
  announce_event(call);
  notify(replica, protocol::Notice::kForeignCall);
  end_call(call, -ENOSYS);
}

void handle_programs_fault(Replica& replica) {
  Thread& thread = replica.thread;
  if (preempted_first(replica, 0)) return;

  const siginfo_t info = thread.fault.info;
  Call call = make_pseudo_call(replica, Pseudo::kFault,
                               {static_cast<std::uint64_t>(info.si_signo), thread.registers.rip,
                                interpose::address_of(info.si_addr)});
  // A report needs the leader's stack, should the followers not fault too.
  const bool is_handled = has_handler_for_fault(thread, info.si_signo);
  if (!is_handled) call.detail = protocol::kHeld | protocol::kCrash;
  // An heir has to know how far the leader has got.
  if (!is_handled && replica.records() && the_variant.run().failover) record_stores(replica);
  announce_event(call);
  // The leader may park while it is held here, and after a handover the event starts again. So a
  // follower keeps the registers of the fault until the leader has gone on.
  if (is_handled && replica.follows()) replica.next();
  if (deliver_fault(replica, info)) return end_event(call);
  trace_signal(replica, info, true);
  accept_death(replica);
  // If the instruction faults again, a core dump shows the program and not the monitor.
  const bool repeats = info.si_signo != SIGTRAP && info.si_signo != SIGSYS &&
                       !interpose::is_rewritten(thread.registers.rip);
  if (replica.follows() || !repeats) die_by(replica, info.si_signo);
  if (replica.records()) replica.producer().publish();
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

void handle_instruction(Replica& replica) {
  Thread& thread = replica.thread;
  const Event event = thread.event;
  const std::size_t size = event == Event::kRdtscp ? 3 : 2;
  if (replica.counter_faults && event != Event::kCpuid &&
      the_variant.has(protocol::Behaviour::kCounterFaults))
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
  if (replica.leads() && event != Event::kCpuid && the_variant.run().has_tools) {
    plugins_on_counter(replica, answer.eax, answer.edx);
    trace_counter(replica, Pseudo{call.number}, std::uint64_t{answer.edx} << 32 | answer.eax);
  }
  share(call, answer);
  rdtsc::complete(thread, answer);
  let_others_run(call);
  end_event(call);
}

void handle_fault(Replica& replica) {
  Thread& thread = replica.thread;
  {
    const Locked locked(replica);
    // Another thread may have rewritten the instruction since it trapped.
    if (!rdtsc::claim_fault(thread, the_variant.run().rewrite) &&
        interpose::is_rewritten(thread.registers.rip) && thread.fault.info.si_code == SI_KERNEL &&
        thread.fault.info.si_signo == SIGSEGV) {
      return;
    }
  }
  thread.event == Event::kFault ? handle_programs_fault(replica) : handle_instruction(replica);
}

void handle_other_event(Replica& replica) {
  Thread& thread = replica.thread;
  switch (thread.event) {
    case Event::kForeignCall:
      return refuse_foreign_call(replica);
    case Event::kRdtsc:
    case Event::kRdtscp:
    case Event::kCpuid:
      return handle_instruction(replica);
    case Event::kFault:
      return handle_fault(replica);
    case Event::kInterrupt:
      // At a stub the signal can wait for the few instructions that it takes to get here.
      if (!is_at_stub(thread) && replica.alone()) end_record(replica);
      return;
    case Event::kTick:
      shed_keeper_if_spare(replica);
      return handle_tick(replica);
    case Event::kStep:
      return handle_step(replica);
    case Event::kDetourEntry:
      if (!enter_plugin_function(replica)) enter_detour(replica);
      return;
    case Event::kDetourReturn:
      if (!return_from_plugin_function(replica)) return_from_detour(replica);
      return;
    case Event::kCall:
    case Event::kNone:
      return;
  }
}

}  // namespace
}  // namespace variants

void interpose::handle_event(Thread& thread) {
  using namespace variants;
  Replica& replica = Replica::of(thread);
  if (mostly(thread.event == Event::kCall) && mostly(!thread.trapped)) try_shortcut(replica);
  const protocol::Run& run = the_variant.run();
  const bool from_timer = thread.event == Event::kTick || thread.event == Event::kStep;
  if (seldom(thread.stepping) && !from_timer) apart<stop_stepping>(thread);
  if (replica.records() && seldom(!the_variant.has_followers())) {
    apart<stop_stepping>(thread);
    replica.go_alone();
    if (from_timer) thread.event = Event::kInterrupt;
  }
  if (seldom(run.breakpoint.kind != protocol::Breakpoint::Kind::kNone) &&
      apart<is_at_breakpoint>(replica)) {
    return apart<await_debugger>(replica);
  }
  if (replica.records()) {
    regain_keeper_if_needed(replica);
    if (seldom(must_park(replica)) && thread.event == Event::kCall)
      apart<park_before_call>(replica);
  }
  if (seldom(run.relaxed) && !from_timer && replica.turn_held == protocol::Domain::kNone)
    apart<regain_turn>(replica);
  mostly(thread.event == Event::kCall) ? handle_call(replica) : apart<handle_other_event>(replica);
  rdtsc::arm_required_traps(thread);
}

long interpose::call_for_program(Thread& thread, std::uint32_t number,
                                 const syscalls::Arguments& arguments) {
  variants::Call call(variants::Replica::of(thread), number, arguments,
                      syscalls::describe(number, arguments));
  call.for_loader = true;
  if (call.replica.loose()) return run_own(call);
  announce(call);
  return dispatch(call);
}

#include "variants/sandbox/seccomp.h"

#include <linux/audit.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "interpose/signals.h"
#include "variants/calls/exit.h"
#include "variants/engine/pipeline.h"
#include "variants/engine/thread_end.h"
#include "variants/instructions/instructions.h"
#include "variants/isolation/calls.h"
#include "variants/isolation/staging.h"
#include "variants/sandbox/bpf.h"
#include "variants/sandbox/filters.h"
#include "variants/sandbox/own_calls.h"
#include "variants/sandbox/refusal.h"
#include "variants/state/virtual_pids.h"

namespace variants {
namespace {

using protocol::Protection;

// A result that no call has. The thread is killed, and the rest of its process goes on.
constexpr long kThreadIsKilled = INT64_MIN;
constexpr std::uint32_t kHighestErrno = 4095;

Filter& make_strict_filter() {
  std::array<sock_filter, 16> room;
  bpf::Writer rules(room, SECCOMP_RET_KILL_THREAD);
  rules.allow_all({SYS_read, SYS_write, SYS_exit, SYS_rt_sigreturn});
  const bpf::Code code = rules.otherwise(SECCOMP_RET_KILL_THREAD);
  Filter& filter = Filter::make(code.size());
  std::ranges::copy(code, filter.room_for_code().begin());
  filter.mode = Filter::Mode::kStrict;
  return filter;
}

// Null if the kernel would not get as far as looking at the instructions.
Filter* read_filter(Call& call, bool by_prctl) {
  const sock_fprog program = load<sock_fprog>(call.arguments[2]).value_or(sock_fprog{});
  const Address code = address_of(program.filter);
  check_value(call, 2, program.len);
  if (program.len == 0 || program.len > BPF_MAXINSNS) return nullptr;
  check_memory(call, {2}, code, program.len * sizeof(sock_filter));
  Filter& filter = Filter::make(program.len);
  filter.by_prctl = by_prctl;
  filter.flags = filter.by_prctl ? 0 : call.amount(1);
  return copy_from_program(filter.room_for_code().data(), code, filter.code().size_bytes())
             ? &filter
             : nullptr;
}

// Decides whether the kernel can have the filter. Returns 0 or an error for the program.
long choose_mode(Filter& filter) {
  if ((filter.flags & SECCOMP_FILTER_FLAG_NEW_LISTENER) != 0) {
    refuse_unless_waived(Protection::kSeccomp, "its seccomp filter sends notifications");
    return -EINVAL;
  }
  if (bpf::reads_instruction_pointer(filter.code())) {
    refuse_unless_waived(Protection::kSeccomp,
                         "its seccomp filter looks at the instruction pointer");
    filter.mode = Filter::Mode::kWaived;
  } else if (filter.size + kMaxPrologueSize > BPF_MAXINSNS) {
    refuse_unless_waived(Protection::kSeccomp,
                         "its seccomp filter leaves no room for the monitor's own calls");
    filter.mode = Filter::Mode::kWaived;
  } else if (is_waived(Protection::kSeccomp) && allows_exec(filter.code()) &&
             forbidden_for_loading(filter.code())) {
    // The refusal would come at execve, when it is too late to do without the filter.
    filter.mode = Filter::Mode::kWaived;
  }
  return 0;
}

void adopt_filter(Replica& replica, const Filter& filter) {
  const auto adopt = [&filter, leads = replica.leads()](Replica& thread) {
    apply_sandbox(thread, {&filter, leads ? &filter : sandbox_of(thread).installed,
                           sandbox_of(thread).has_landlock});
  };
  const Locked locked(replica);
  (filter.flags & SECCOMP_FILTER_FLAG_TSYNC) != 0 ? for_each_sibling(replica, adopt)
                                                  : adopt(replica);
}

long add_filter(Call& call, Filter& filter) {
  Replica& replica = call.replica;
  filter.previous = sandbox_of(replica).filters;
  long result = 0;
  if (replica.leads() && filter.mode != Filter::Mode::kStrict) result = choose_mode(filter);
  if (replica.leads() && result == 0) result = install(replica, filter, filter.flags);
  // The monitor's next call is already subject to it.
  if (replica.leads() && result == 0) adopt_filter(replica, filter);
  // A positive result names a thread that could not be synchronised.
  result = share_result(call, result > 0 ? translate_pid(static_cast<pid_t>(result)) : result);
  if (result != 0) return result;
  share(call, filter.mode);
  if (replica.follows()) adopt_filter(replica, filter);
  return 0;
}

long enter_filter_mode(Call& call, bool by_prctl) {
  Filter* filter = read_filter(call, by_prctl);
  return filter != nullptr ? add_filter(call, *filter) : run_once(call);
}

long enter_strict_mode(Call& call) {
  if (sandbox_of(call.replica).filters != nullptr) return share_result(call, -EINVAL);
  const long result = add_filter(call, make_strict_filter());
  if (result != 0) return result;
  forbid_counter(call.replica, true);
  return 0;
}

// Kills the process for a forbidden call. Where it can, it lets the kernel do that, so that the
// call is logged.
[[noreturn]] void kill_process(Call& call, int signal) {
  Replica& replica = call.replica;
  if (replica.records()) replica.writer.publish();
  accept_death(replica);
  const protocol::Entry made = as_made(call.thread());
  if (signal == SIGSYS && sandbox_of(replica).installed != nullptr) {
    const std::uint32_t action =
        bpf::action_of(kernels_verdict(sandbox_of(replica), made.number, made.arguments));
    if (action == SECCOMP_RET_KILL_PROCESS ||
        (action == SECCOMP_RET_KILL_THREAD && replica.process->thread_count == 1))
      interpose::unchecked_call(static_cast<long>(made.number), made.arguments);
    if (!bpf::lets_through(kernels_verdict(sandbox_of(replica), kFatalCall, {})))
      interpose::unchecked_call(kFatalCall, {});
  }
  die_by(replica, signal);
}

// Returns what the handler finds in rax, which is still the call's number.
long raise_sigsys(Call& call, std::uint32_t data) {
  Thread& thread = call.thread();
  if (!has_handler_for_fault(thread, SIGSYS)) kill_process(call, SIGSYS);
  siginfo_t info{};
  info.si_signo = SIGSYS;
  info.si_code = interpose::kSeccompCode;
  info.si_errno = static_cast<int>(data);
  info.si_call_addr = reinterpret_cast<void*>(thread.registers.rip);
  info.si_syscall = static_cast<int>(thread.registers.rax);
  info.si_arch = AUDIT_ARCH_X86_64;
  interpose::force_signal(thread, info);
  return static_cast<long>(thread.registers.rax);
}

std::uint32_t judge_as_made(const Call& call, const Filter** culprit) {
  const protocol::Entry made = as_made(call.thread());
  return judge(sandbox_of(call.replica).filters, made.number, made.arguments,
               call.thread().registers.rip, culprit);
}

long decide(Call& call) {
  const Filter* culprit = nullptr;
  const std::uint32_t verdict = judge_as_made(call, &culprit);
  switch (bpf::action_of(verdict)) {
    case SECCOMP_RET_ERRNO:
      return -long{std::min(verdict & SECCOMP_RET_DATA, kHighestErrno)};
    case SECCOMP_RET_TRACE:
    case SECCOMP_RET_USER_NOTIF:
      return -ENOSYS;  // There is no tracer and no listener.
    case SECCOMP_RET_TRAP:
      return raise_sigsys(call, verdict & SECCOMP_RET_DATA);
    case SECCOMP_RET_KILL_THREAD:
      if (call.replica.process->thread_count > 1) return kThreadIsKilled;
      kill_process(call, culprit->mode == Filter::Mode::kStrict ? SIGKILL : SIGSYS);
    default:
      kill_process(call, SIGSYS);
  }
}

}  // namespace

template <>
long handle<"seccomp">(Call& call) {
  const int operation = call.integer(0);
  if (operation == SECCOMP_SET_MODE_STRICT && call.integer(1) == 0 && call.arguments[2] == 0)
    return enter_strict_mode(call);
  if (operation == SECCOMP_SET_MODE_FILTER) return enter_filter_mode(call, false);
  if (operation == SECCOMP_GET_ACTION_AVAIL)
    check_memory(call, {2}, call.arguments[2], sizeof(std::uint32_t));
  const long result = run_once(call);
  if (operation == SECCOMP_GET_NOTIF_SIZES && result == 0)
    copy_memory(call, call.arguments[2], sizeof(seccomp_notif_sizes));
  return result;
}

template <>
long handle<"prctl_seccomp">(Call& call) {
  if (call.arguments[1] == SECCOMP_MODE_STRICT) return enter_strict_mode(call);
  return call.arguments[1] == SECCOMP_MODE_FILTER ? enter_filter_mode(call, true) : run_once(call);
}

void apply_filters(Call& call) {
  // Natively the vDSO answers these without a call.
  if (!is_vdso_call(call) && !bpf::lets_through(judge_as_made(call, nullptr)))
    call.detail |= protocol::kForbidden;
}

long carry_out_verdict(Call& call) {
  const long result = share_result(call, call.leads() ? decide(call) : 0);
  if (result == kThreadIsKilled) exit_thread(call, 0);
  return result;
}

long make_filtered_call(const Call& call, std::uint32_t number, const Arguments& arguments) {
  const Sandbox& sandbox = sandbox_of(call.replica);
  if (bpf::lets_through(kernels_verdict(sandbox, number, arguments)))
    return enter_kernel(call, number, arguments);
  // The filter may know only the spelling that the program has used, such as open for openat.
  const protocol::Entry made = as_made(call.thread());
  if (arguments == call.arguments && !call.for_loader &&
      bpf::lets_through(kernels_verdict(sandbox, made.number, made.arguments)))
    return enter_kernel(call, made.number, with_staged_inputs(call.replica, made.arguments));
  return -EPERM;
}

}  // namespace variants

#include "interpose/signal_frame.h"

#include "interpose/program_memory.h"
#include "interpose/signals.h"
#include "interpose/traps.h"
#include "interpose/vector_state.h"

namespace interpose {
namespace {

// The kernel's ucontext, which is shorter than libc's.
struct Context {
  std::uint64_t flags;
  Address link;
  SignalStack stack;
  Registers registers;
  std::uint16_t cs, gs, fs, ss;
  std::uint64_t error_code;
  std::uint64_t trap_number;
  SignalSet old_mask;
  Address page_fault_address;
  Address vector_state;
  std::uint64_t reserved[8];
  SignalSet mask;
};
static_assert(sizeof(Context) == 304);

struct SignalFrame {
  Address return_address;
  Context context;
  siginfo_t info;
};

constexpr std::uint64_t kContextFlags = 7;               // Has XSAVE state; has and restores ss.
constexpr std::uint64_t kFlagsClearedOnEntry = 0x10500;  // RF, DF and TF.
constexpr std::uint64_t kFlagsRestored = 0x40dd5;        // AC, DF, TF and the status flags.
constexpr std::size_t kRedZone = 128;
constexpr std::size_t kMinStackSize = 2048;
constexpr std::uint32_t kAutoDisarm = 1U << 31;

bool is_within(const SignalStack& stack, Address pointer) {
  return pointer > stack.base && pointer - stack.base <= stack.size;
}

bool is_on_signal_stack(const Thread& thread) {
  const SignalStack& stack = thread.signals.stack;
  return (stack.flags & kAutoDisarm) == 0 && is_within(stack, thread.registers.rsp);
}

}  // namespace

bool enter_signal_handler(Thread& thread, const siginfo_t& info) {
  const SignalAction action = thread.process->signals.action(info.si_signo);
  ThreadSignals& signals = thread.signals;
  Registers& registers = thread.registers;

  if (action.handler <= SignalAction::kIgnore) {  // Another thread has just taken it away.
    apply_mask(thread);
    return true;
  }

  Address top = registers.rsp - kRedZone;
  bool on_signal_stack = is_on_signal_stack(thread);
  if ((action.flags & SA_ONSTACK) != 0 && signals.stack.size != 0 && !on_signal_stack) {
    top = signals.stack.base + signals.stack.size;
    on_signal_stack = true;
  }
  const Address vector_state = align_down(top - saved_vector_state_size(), 64);
  const Address place = align_down(vector_state - sizeof(SignalFrame), 16) - 8;
  if (on_signal_stack && !is_within(signals.stack, place)) return false;

  SignalFrame frame{.return_address = action.restorer, .context = {}, .info = info};
  Context& context = frame.context;
  context.flags = kContextFlags;
  context.stack = signals.stack;
  context.registers = registers;
  asm("mov %%cs, %0; mov %%ss, %1" : "=r"(context.cs), "=r"(context.ss));
  if (thread.event == Event::kFault) {
    context.error_code = thread.fault.error_code;
    context.trap_number = thread.fault.trap_number;
    context.page_fault_address = thread.fault.page_fault_address;
  }
  context.vector_state = vector_state;
  context.mask = context.old_mask = signals.blocked;
  if ((action.flags & SignalAction::kHasRestorer) == 0 || !save_vector_state(vector_state) ||
      !store(place, frame)) {
    return false;
  }

  reset_vector_state();
  registers.rip = action.handler;
  registers.rsp = place;
  registers.rdi = info.si_signo;
  registers.rsi = place + offsetof(SignalFrame, info);
  registers.rdx = place + offsetof(SignalFrame, context);
  registers.rax = 0;
  registers.rflags &= ~kFlagsClearedOnEntry;

  if ((signals.stack.flags & kAutoDisarm) != 0) signals.stack = {};
  if ((action.flags & SA_RESETHAND) != 0) {
    SignalAction reset = action;
    reset.handler = SignalAction::kDefault;
    set_action(thread, info.si_signo, reset);
  }
  signals.blocked = signals.effective_mask() | action.mask;
  if ((action.flags & SA_NODEFER) == 0) signals.blocked |= set_of(info.si_signo);
  signals.temporary.reset();
  // With a signal still held, the kernel's mask is set when that one is taken.
  if (!thread.has_held_signal) apply_mask(thread);
  return true;
}

long return_from_signal_handler(Thread& thread) {
  // The handler's `ret` has taken the return address off the frame.
  const std::optional<Context> context = load<Context>(thread.registers.rsp);
  if (!context) return -EFAULT;
  if (set_mask(thread, context->mask) == kNotStarted) return kNotStarted;

  const std::uint64_t flags = thread.registers.rflags;
  thread.registers = context->registers;
  thread.registers.rflags =
      (flags & ~kFlagsRestored) | (context->registers.rflags & kFlagsRestored);
  set_signal_stack(thread, context->stack);
  if (context->vector_state == 0) {
    reset_vector_state();
    return 0;
  }
  return restore_vector_state(context->vector_state) ? 0 : -EFAULT;
}

SignalStack get_signal_stack(const Thread& thread) {
  SignalStack stack = thread.signals.stack;
  stack.flags &= kAutoDisarm;
  if (stack.size == 0) stack.flags |= SS_DISABLE;
  if (is_on_signal_stack(thread)) stack.flags |= SS_ONSTACK;
  return stack;
}

long set_signal_stack(Thread& thread, const SignalStack& stack) {
  if (is_on_signal_stack(thread)) return -EPERM;
  const std::uint32_t mode = stack.flags & ~kAutoDisarm;
  if (mode != 0 && mode != SS_ONSTACK && mode != SS_DISABLE) return -EINVAL;
  if (mode == SS_DISABLE) {
    thread.signals.stack = {.flags = stack.flags};
  } else if (stack.size < kMinStackSize) {
    return -ENOMEM;
  } else {
    thread.signals.stack = {.base = stack.base, .flags = stack.flags, .size = stack.size};
  }
  return 0;
}

}  // namespace interpose

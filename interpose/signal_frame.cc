#include "interpose/signal_frame.h"

#include <cpuid.h>

#include "interpose/program_memory.h"
#include "interpose/signals.h"
#include "interpose/traps.h"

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

// The part of an XSAVE area that describes the rest: 48 bytes for software, then the header.
struct VectorStateLabel {
  static constexpr std::size_t kOffset = 464;
  static constexpr std::uint32_t kMagic = 0x46505853;
  static constexpr std::uint32_t kEndMagic = 0x46505845;

  std::uint32_t magic;
  std::uint32_t extended_size;
  std::uint64_t features;
  std::uint32_t size;
  std::uint32_t padding[7];
  std::uint64_t header[8];
};

// An XSAVE area whose header says that every component is in its initial state.
struct alignas(64) InitialVectorState {
  std::uint32_t legacy[6] = {};
  std::uint32_t mxcsr = 0x1f80;
  std::byte rest[4096] = {};
};
constexpr InitialVectorState kInitialVectorState;

constexpr std::uint64_t kProtectionKeyFeature = 1 << 9;
constexpr unsigned kTileDataFeature = 18;
constexpr std::uint64_t kContextFlags = 7;               // Has XSAVE state; has and restores ss.
constexpr std::uint64_t kFlagsClearedOnEntry = 0x10500;  // RF, DF and TF.
constexpr std::uint64_t kFlagsRestored = 0x40dd5;        // AC, DF, TF and the status flags.
constexpr std::size_t kRedZone = 128;
constexpr std::size_t kMinStackSize = 2048;
constexpr std::uint32_t kAutoDisarm = 1U << 31;

constinit std::uint64_t vector_features = 0;
constinit std::uint32_t vector_state_size = 0;

bool is_within(const SignalStack& stack, Address pointer) {
  return pointer > stack.base && pointer - stack.base <= stack.size;
}

bool is_on_signal_stack(const Thread& thread) {
  const SignalStack& stack = thread.signals.stack;
  return (stack.flags & kAutoDisarm) == 0 && is_within(stack, thread.registers.rsp);
}

bool save_vector_state(Address area) {
  const VectorStateLabel label{
      VectorStateLabel::kMagic, vector_state_size + 4, vector_features, vector_state_size, {}, {}};
  return store(area + VectorStateLabel::kOffset, label) &&
         store(area + vector_state_size, VectorStateLabel::kEndMagic) &&
         mvx_xsave(area, vector_features) == 0;
}

void reset_vector_state() {
  mvx_xrstor(address_of(&kInitialVectorState), vector_features & ~kProtectionKeyFeature);
}

}  // namespace

void measure_vector_state() {
  std::uint32_t low = 0;
  std::uint32_t high = 0;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  vector_features = std::uint64_t{high} << 32 | low;
  // AMX tiles come last and are off limits without a permission that the program cannot get. For
  // them CPUID gives the offset, for sub-leaf 0 the total size, both in ebx.
  const bool has_tiles = (vector_features >> kTileDataFeature & 1) != 0;
  if (has_tiles) vector_features &= (std::uint64_t{1} << kTileDataFeature) - 1;
  unsigned unused = 0;
  __cpuid_count(0xd, has_tiles ? kTileDataFeature : 0, unused, vector_state_size, unused, unused);
}

void stash_vector_state(Address area) {
  // A CPU with more than AVX also has XSAVEC, which leaves out what is not in use.
  constexpr std::uint64_t kUpToAvx = 7;
  if (vector_features <= kUpToAvx) {
    mvx_xsave(area, vector_features);
  } else {
    asm volatile("xsavec64 (%0)"
                 :
                 : "r"(area), "a"(vector_features & ~kProtectionKeyFeature), "d"(0)
                 : "memory");
  }
}

void unstash_vector_state(Address area) {
  mvx_xrstor(area, vector_features & ~kProtectionKeyFeature);
}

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
  const Address vector_state = align_down(top - vector_state_size - 4, 64);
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
  if (!thread.holding) apply_mask(thread);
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
  return mvx_xrstor(context->vector_state, vector_features) == 0 ? 0 : -EFAULT;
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

// The monitor's state for one thread of the program, and for the process that it belongs to.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "interpose/hidden_descriptors.h"
#include "interpose/kernel.h"
#include "interpose/signal_state.h"
#include "interpose/thread_offsets.h"

namespace interpose {

// In the order of the kernel's sigcontext.
struct Registers {
  std::uint64_t r8, r9, r10, r11, r12, r13, r14, r15;
  std::uint64_t rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip, rflags;

  bool operator==(const Registers&) const = default;
};

inline constexpr std::uint64_t kTrapFlag = 0x100;
inline constexpr std::uint64_t kAlignmentCheckFlag = 0x40000;

// Why a thread is in the monitor.
enum class Event : std::uint8_t {
  kNone = EVENT_NONE,            // It is not.
  kInterrupt = EVENT_INTERRUPT,  // A signal is held, and the thread wants signals promptly.
  kCall,                         // `syscall`; rip is past it.
  kForeignCall,                  // `int 0x80`; rip is past it.
  kFault,                        // See Thread::fault.
  kTick,                         // See start_ticks().
  kGlance,                       // See start_glances().
  kStep,                         // It ran one instruction while Thread::stepping.
  kRdtsc,                        // For these three, rip is past the instruction.
  kRdtscp,
  kCpuid,
  kDetourEntry,   // rip is at the moved first instructions of a detoured function.
  kDetourReturn,  // Such a function has returned.
  kLockEntry,     // As kDetourEntry, for a function whose calls are only counted.
  kPause,         // rip is past a PAUSE that has been rewritten.
  kBreakpoint,    // See x86/breakpoint.h.
  kWatchpoint,    // It has just stored to memory that a debug register watches.
};

// What the kernel tells a handler about a fault.
struct Fault {
  siginfo_t info;
  std::uint64_t error_code;
  std::uint64_t trap_number;
  Address page_fault_address;
};

struct Process {
  pid_t real_pid = 0;
  ProcessSignals signals;
  HiddenDescriptors hidden;
  // Made by vfork or CLONE_VM: the monitor's globals are its parent's.
  bool borrows_memory = false;
};

// See guest.h.
struct GuestContext {
  Address stack = 0;
  Address fs = 0;
};

struct Thread;

struct GuestThread {
  volatile bool is_running = false;
  bool awaits_birth = false;  // It takes the place of the next thread that the guest makes.
  void* monitor_frame = nullptr;
  GuestContext context;
  Address vector_area = 0;
  Address clear_tid = 0;
  Registers birth{};
  void (*main)(Thread&) = nullptr;  // Of a thread that is the guest's own.
};

struct Thread {
  static constexpr std::size_t kAttachmentSize = 15 * kMiB;

  // Assembly code knows the members down to `guest_rip`.
  Registers registers{};  // The program's. Valid while `event` is set.
  Thread* self = nullptr;
  std::byte* stack_top = nullptr;
  void (*gate)() = nullptr;
  std::uint64_t scratch = 0;  // For the stub of a breakpoint.
  volatile Event event = Event::kNone;
  volatile bool has_held_signal = false;  // `signals.held` awaits delivery.
  volatile bool reenter = false;          // Come back in with kInterrupt in place of resuming.

  bool is_isolated = false;  // The gate tests this together with `reenter`.
  Address guest_rip = 0;     // Where an isolated guest goes on after a signal.

  bool trapped = false;                // The event came by signal, not from a rewritten site.
  bool prompt = false;                 // Enter with kInterrupt whenever a signal is held.
  bool stepping = false;               // The trap flag is the monitor's.
  std::uint8_t instruction_traps = 0;  // Which are armed. Children inherit them.
  pid_t real_tid = 0;
  int tick_timer = -1;
  int glance_timer = -1;
  std::atomic<std::uint64_t>* tick_count = nullptr;
  Process* process = nullptr;
  Address clear_tid = 0;
  Address robust_list = 0;
  Fault fault{};
  ThreadSignals signals;
  GuestThread guest;
  void (*start)(Thread&) = nullptr;  // What a new thread runs, if not start_child().
  // The kernel clears and wakes this when the thread stops using this address space.
  std::atomic<std::uint32_t> alive = 0;
  bool awaited = false;  // A vfork parent still watches `alive`, so this is not for reuse yet.

  // See isolation.h. `staging` is kept for the next thread that gets this place.
  Range own_memory;
  Range staging;

  alignas(64) std::byte handler_state[10240]{};
  Process own_process;  // Used by the thread that starts a process.

  // Address space, not mapped, that is the handler's to use.
  Address attachment() const;
  // The pages that hold it and its stacks.
  Range block() const;
};

// Sets up the thread that the kernel started and runs start_program() on its stack.
[[noreturn]] void start_first_thread(const std::uint64_t* kernel_stack);

// These need the lock.
//
// Returns a fresh Thread that is marked alive, or null.
Thread* allocate_thread();
// Each Thread that this address space has used, alive or not.
std::size_t thread_count();
Thread& thread_at(std::size_t index);
// Address space in the monitor's region, not mapped. It is never given back.
Address reserve_monitor_range(std::size_t size);

// More of it, for the handler to map as it likes.
Range heap_range();
// And for the guest.
Range guest_range();

inline Thread& current_thread() {
  Thread* thread = nullptr;
  asm("mov %%gs:%c1, %0" : "=r"(thread) : "i"(THREAD_SELF));
  return *thread;
}

// Points %gs and the real signal stack at `thread`, which is the caller.
void become(Thread& thread);

bool overlaps_monitor(Range range);

}  // namespace interpose

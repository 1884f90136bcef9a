// The monitor's region, from high addresses to low:
//
//   its image, wherever the kernel put it
//   ranges handed out by reserve_monitor_range()
//   a block for each thread: a gap, the stack, the signal stack, the Thread and its attachment
//   the handler's heap
//   the guest's memory
#include "interpose/thread.h"

#include <asm/prctl.h>
#include <sys/mman.h>

#include <new>

#include "interpose/handler.h"
#include "interpose/isolation.h"
#include "interpose/traps.h"

extern "C" {
[[gnu::visibility("hidden")]] extern char __ehdr_start[], _end[];
void mvx_gate();
[[noreturn]] void mvx_switch_stack(interpose::Thread*, const std::uint64_t*, void* stack,
                                   void (*)(interpose::Thread*, const std::uint64_t*));
}

namespace interpose {
namespace {

static_assert(offsetof(Thread, registers) == 0);
static_assert(offsetof(Registers, r8) == THREAD_R8 && offsetof(Registers, r9) == THREAD_R9);
static_assert(offsetof(Registers, r10) == THREAD_R10 && offsetof(Registers, r11) == THREAD_R11);
static_assert(offsetof(Registers, r12) == THREAD_R12 && offsetof(Registers, r13) == THREAD_R13);
static_assert(offsetof(Registers, r14) == THREAD_R14 && offsetof(Registers, r15) == THREAD_R15);
static_assert(offsetof(Registers, rdi) == THREAD_RDI && offsetof(Registers, rsi) == THREAD_RSI);
static_assert(offsetof(Registers, rbp) == THREAD_RBP && offsetof(Registers, rbx) == THREAD_RBX);
static_assert(offsetof(Registers, rdx) == THREAD_RDX && offsetof(Registers, rax) == THREAD_RAX);
static_assert(offsetof(Registers, rcx) == THREAD_RCX && offsetof(Registers, rsp) == THREAD_RSP);
static_assert(offsetof(Registers, rip) == THREAD_RIP);
static_assert(offsetof(Registers, rflags) == THREAD_RFLAGS);
static_assert(offsetof(Thread, self) == THREAD_SELF);
static_assert(offsetof(Thread, stack_top) == THREAD_STACK_TOP);
static_assert(offsetof(Thread, gate) == THREAD_GATE);
static_assert(offsetof(Thread, scratch) == THREAD_SCRATCH);
static_assert(offsetof(Thread, event) == THREAD_EVENT);
static_assert(offsetof(Thread, has_held_signal) == THREAD_HAS_HELD_SIGNAL);
static_assert(offsetof(Thread, reenter) == THREAD_REENTER);

static_assert(offsetof(Thread, is_isolated) == THREAD_IS_ISOLATED);
static_assert(offsetof(Thread, guest_rip) == THREAD_GUEST_RIP);
static_assert(sizeof(Thread) <= THREAD_SELECTOR);

constexpr std::size_t kGap = 64 * kKiB;
// Reporting a divergence in the midst of loading a program takes about half of this.
constexpr std::size_t kStackSize = 128 * kKiB;
// Handlers nest, and with AMX each frame takes 11 KiB.
constexpr std::size_t kSignalStackSize = 56 * kKiB;
constexpr std::size_t kThreadSize = THREAD_MAILBOX + kPageSize;
constexpr std::size_t kMappedSize = kStackSize + kSignalStackSize + kThreadSize;
constexpr std::size_t kBlockSize = kGap + kMappedSize + Thread::kAttachmentSize;
// Each takes three mappings, so the kernel's usual limit on those allows a few less.
constexpr std::size_t kMaxThreads = 22 * 1024;
constexpr std::size_t kHeapSize = 64 * kGiB;
constexpr std::size_t kGuestSize = 64 * kGiB;

// The kernel's vDSO lies next to the image.
constexpr std::size_t kImageMargin = 4 * kMiB;
constexpr std::size_t kReservableSize = 512 * kMiB;

// ThreadSanitizer claims all but the top 1,536 GiB of the address space, and the kernel puts the
// image anywhere in the top 1,041 GiB. What lies below the image has to fit in between.
static_assert(kReservableSize + kMaxThreads * kBlockSize + kHeapSize + kGuestSize < 495 * kGiB);

constinit std::size_t block_count = 0;
constinit std::size_t reserved_size = 0;
constinit Range kernel_stack_range;

Address reservable_end() { return address_of(__ehdr_start) - kImageMargin; }

Address block_start(std::size_t index) {
  return reservable_end() - kReservableSize - (index + 1) * kBlockSize;
}

Thread* initialise(Thread& place) {
  const Range staging = place.staging;
  auto* thread = new (&place) Thread;
  thread->staging = staging;
  thread->self = thread;
  thread->stack_top = reinterpret_cast<std::byte*>(thread) - kSignalStackSize;
  thread->gate = mvx_gate;
  thread->event = Event::kCall;
  thread->alive = 1;
  if (is_isolated) open_mailbox(*thread);
  return thread;
}

}  // namespace

Address Thread::attachment() const { return address_of(this) + kThreadSize; }

std::size_t thread_count() { return block_count; }

Thread& thread_at(std::size_t index) {
  return *reinterpret_cast<Thread*>(block_start(index) + kGap + kStackSize + kSignalStackSize);
}

Thread* allocate_thread() {
  for (std::size_t i = 0; i < block_count; ++i) {
    Thread& thread = thread_at(i);
    if (thread.alive.load(std::memory_order_acquire) == 0 && !thread.awaited)
      return initialise(thread);
  }
  if (block_count == kMaxThreads ||
      failed(map_own_memory(block_start(block_count) + kGap, kMappedSize, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE))) {
    return nullptr;
  }
  return initialise(thread_at(block_count++));
}

Address reserve_monitor_range(std::size_t size) {
  reserved_size += align_up(size) + kPageSize;
  if (reserved_size > kReservableSize) fail("the monitor's region is full");
  return reservable_end() - reserved_size;
}

Range heap_range() { return {block_start(kMaxThreads) - kHeapSize, block_start(kMaxThreads)}; }

Range guest_range() { return {heap_range().start - kGuestSize, heap_range().start}; }

bool overlaps_monitor(Range range) {
  return range.overlaps({guest_range().start, address_of(_end) + kImageMargin}) ||
         range.overlaps(kernel_stack_range);
}

Range Thread::block() const { return {attachment() - kMappedSize, attachment()}; }

void become(Thread& thread) {
  sys(SYS_arch_prctl, ARCH_SET_GS, &thread);
  // The signal handler finds the Thread at the top of this stack.
  const SignalStack stack{
      .base = address_of(thread.stack_top), .flags = 0, .size = kSignalStackSize};
  sys(SYS_sigaltstack, &stack, nullptr);
}

void start_first_thread(const std::uint64_t* kernel_stack) {
  kernel_stack_range = {address_of(kernel_stack) - kMiB, address_of(kernel_stack) + 8 * kMiB};
  Thread* thread = allocate_thread();
  if (thread == nullptr) fail("no memory for the monitor");
  thread->process = &thread->own_process;
  thread->real_tid = thread->process->real_pid = static_cast<pid_t>(sys(SYS_gettid));
  become(*thread);
  mvx_switch_stack(thread, kernel_stack, thread->stack_top,
                   [](Thread* first, const std::uint64_t* stack) {
                     start_program(*first, stack);
                     resume();
                   });
}

}  // namespace interpose

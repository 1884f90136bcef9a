#include "interpose/spawn.h"

#include <linux/futex.h>
#include <linux/sched.h>

#include "interpose/handler.h"
#include "interpose/memory_locks.h"
#include "interpose/protection.h"
#include "interpose/signals.h"
#include "interpose/traps.h"

extern "C" long mvx_clone(std::uint64_t flags, void* stack, interpose::Address parent_tid,
                          void* child_tid, interpose::Address tls, interpose::Thread* child);

extern "C" long mvx_clone_helper(std::uint64_t flags, void* stack, void (*task)());

namespace interpose {
namespace {

constexpr std::uint64_t kLeftToCaller =
    CLONE_VFORK | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | CLONE_CLEAR_SIGHAND;

// With a process that has other memory.
constinit bool shares_descriptors = false;

bool may_clone(std::uint64_t flags) { return may_call == nullptr || may_call(SYS_clone, {flags}); }

void inherit(Thread& child, const CloneRequest& request) {
  child.registers.rax = 0;
  if (request.stack_pointer != 0) child.registers.rsp = request.stack_pointer;
  child.clear_tid = (request.flags & CLONE_CHILD_CLEARTID) != 0 ? request.child_tid : 0;
}

void arm(Thread& child) {
  child.real_tid = static_cast<pid_t>(sys(SYS_gettid));
  if (child.process->real_pid == 0) child.process->real_pid = child.real_tid;
  if (failed(arm_call_trap())) fail("cannot turn on Syscall User Dispatch in a child");
}

}  // namespace

Thread* prepare_thread(const Thread& parent, const CloneRequest& request) {
  Thread* child = allocate_thread();
  if (child == nullptr) return nullptr;
  child->registers = parent.registers;
  child->instruction_traps = parent.instruction_traps;
  child->signals.blocked = parent.signals.blocked;
  if ((request.flags & CLONE_VFORK) != 0) child->signals.stack = parent.signals.stack;
  inherit(*child, request);
  if ((request.flags & CLONE_THREAD) != 0) {
    child->process = parent.process;
  } else {
    child->own_process = *parent.process;
    child->own_process.real_pid = 0;
    child->own_process.borrows_memory = true;
    child->process = &child->own_process;
  }
  return child;
}

long spawn_thread(Thread& child, const CloneRequest& request) {
  const std::uint64_t flags = (request.flags & ~kLeftToCaller) | CLONE_CHILD_CLEARTID;
  if (!may_clone(flags)) return -EPERM;
  // A process can be killed alone, and then only the kernel can clear its tid.
  const bool is_for_kernel =
      (request.flags & (CLONE_CHILD_CLEARTID | CLONE_THREAD | CLONE_VFORK)) == CLONE_CHILD_CLEARTID;
  return mvx_clone(
      flags, child.stack_top, request.parent_tid,
      is_for_kernel ? reinterpret_cast<void*>(unless_guarded(request.child_tid)) : &child.alive,
      request.tls, &child);
}

long spawn_process(Thread& thread, const CloneRequest& request) {
  shares_descriptors |= (request.flags & CLONE_FILES) != 0;
  const long result =
      sys(SYS_clone, request.flags & ~kLeftToCaller, nullptr, request.parent_tid, 0, request.tls);
  if (result != 0) return result;

  // The Process may live in another thread's block, and those are free now.
  thread.own_process = *thread.process;
  thread.process = &thread.own_process;
  thread.process->real_pid = 0;
  thread.process->borrows_memory = false;
  for (std::size_t i = 0; i < thread_count(); ++i) {
    thread_at(i).alive = &thread_at(i) == &thread ? 1 : 0;
    thread_at(i).awaited = false;
  }
  thread.has_held_signal = false;
  thread.signals.deferred = 0;
  thread.tick_timer = -1;
  thread.robust_list = 0;
  stop_locking_new_memory();
  if (is_isolated) guarded::reset_lock();

  inherit(thread, request);
  arm(thread);
  return 0;
}

long spawn_helper(std::uint64_t flags, std::span<std::byte> stack, void (*task)()) {
  if (!may_clone(flags | CLONE_VM)) return -EPERM;
  return mvx_clone_helper(flags | CLONE_VM, stack.data() + stack.size(), task);
}

bool has_descriptors_to_itself() {
  for (std::size_t i = 0; i < thread_count(); ++i) {
    const Thread& thread = thread_at(i);
    if (&thread != &current_thread() && thread.alive != 0 && thread.guest.main == nullptr)
      return false;
  }
  return !shares_descriptors;
}

void await_departure(Thread& child, pid_t real_pid) {
  // The kernel clears `alive` with the rights that the child has as it dies. So under isolation the
  // parent also asks whether it is gone, by trying a lock in its name.
  constexpr timespec kBetweenLooks{0, 10'000'000};
  while (child.alive.load(std::memory_order_acquire) != 0) {
    // The kernel's wake-up is not a private one.
    sys(SYS_futex, &child.alive, FUTEX_WAIT, 1, is_isolated ? &kBetweenLooks : nullptr);
    if (is_isolated && child.alive != 0 &&
        sys(SYS_futex, std::array{real_pid}.data(), FUTEX_TRYLOCK_PI_PRIVATE) == -ESRCH)
      child.alive = 0;
  }
}

}  // namespace interpose

extern "C" [[noreturn]] void mvx_start_child(interpose::Thread* child) {
  interpose::become(*child);
  interpose::arm(*child);
  if (child->guest.main != nullptr) child->guest.main(*child);
  (child->start != nullptr ? child->start : interpose::start_child)(*child);
  interpose::resume();
}

// fork, vfork, clone and clone3. The leader's child gets a slot, and each follower makes a child of
// its own that reads that slot's ring.
#include <linux/sched.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <optional>

#include "interpose/signals.h"
#include "rdtsc/traps.h"
#include "variants/descriptors/kinds.h"
#include "variants/engine/exchange.h"
#include "variants/engine/handler.h"
#include "variants/engine/hidden_descriptors.h"
#include "variants/engine/pipeline.h"
#include "variants/engine/robust_mutexes.h"
#include "variants/engine/signal_delivery.h"
#include "variants/engine/stages.h"
#include "variants/memory/mirrors.h"
#include "variants/memory/write_watch.h"
#include "variants/order/slots.h"
#include "variants/order/turn.h"
#include "variants/state/channel.h"
#include "variants/state/shared_memory.h"
#include "variants/state/virtual_pids.h"

namespace variants {
namespace {

using interpose::CloneRequest;
using protocol::Domain;

// The flags that a follower passes on. The others are about things that it does not have, such as
// descriptors and namespaces.
constexpr std::uint64_t kFollowerFlags =
    CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS;

struct Child {
  std::uint32_t slot = 0;
  std::uint32_t generation = 0;
  int pidfd = -1;
};

// How a thread was made, which it needs to know in order to begin.
struct Birth {
  CloneRequest request;
  int rings = -1;  // For a new process of the leader's, until it has hidden the descriptor.
};
MVX_PER_THREAD PerThread<Birth> births;

bool has(const CloneRequest& request, std::uint64_t flag) { return (request.flags & flag) != 0; }

// Returns 0 or an error. The real call is always clone, so that ENOSYS makes libc fall back on it.
long read_clone3(const Call& call, CloneRequest& request) {
  clone_args given{};
  const std::size_t size = call.arguments[1];
  if (size < CLONE_ARGS_SIZE_VER0) return -EINVAL;
  if (size > kPageSize) return -E2BIG;
  if (!copy_from_program(&given, call.arguments[0], std::min(size, sizeof given))) return -EFAULT;
  if (given.exit_signal > interpose::kSignalCount || (given.flags & CSIGNAL) != 0 ||
      (given.stack == 0) != (given.stack_size == 0)) {
    return -EINVAL;
  }
  request = {given.flags | given.exit_signal, given.stack + given.stack_size,
             (given.flags & CLONE_PIDFD) != 0 ? given.pidfd : given.parent_tid, given.child_tid,
             given.tls};
  constexpr std::uint64_t kTwoOutputs = CLONE_PIDFD | CLONE_PARENT_SETTID;
  const bool beyond_clone = given.set_tid_size != 0 || (given.flags & kTwoOutputs) == kTwoOutputs ||
                            (given.flags & ~CLONE_CLEAR_SIGHAND) > UINT32_MAX;
  if (beyond_clone) count_refusal(call);
  return beyond_clone ? -ENOSYS : 0;
}

// Returns 0 or an error. `error` is one that reading the request has given.
long check_request(Call& call, const CloneRequest& request, long error) {
  check_value(call, 0, request.flags);
  check_address(call, 1, request.stack_pointer);
  if (has(request, CLONE_SETTLS)) check_address(call, 4, request.tls);
  // The virtual signal state is shared by threads only.
  const bool shares_actions_only = has(request, CLONE_SIGHAND) && !has(request, CLONE_THREAD);
  // The child's end would look like a fault in the monitor.
  const bool forges_fault =
      is_isolated && interpose::is_trap_signal(static_cast<int>(request.flags & CSIGNAL));
  if (error != 0 || (!shares_actions_only && !forges_fault)) return error;
  count_refusal(call);
  return -EINVAL;
}

bool shares_memory_with_children() { return !interpose::address_map().with_tags().empty(); }

Domain domain_needed(const Replica& replica, const CloneRequest& request) {
  if (has(request, CLONE_VM))
    return has(request, CLONE_THREAD | CLONE_VFORK) ? Domain::kPrivate : Domain::kRun;
  const Locked locked(replica);
  return shares_memory_with_children() ? Domain::kRun : Domain::kNone;
}

void announce_process(Replica& sender, const Child& child, pid_t real_pid, bool from_parent) {
  Message message = make_message(sender, Topic::kStarted);
  message.slot = child.slot;
  message.generation = child.generation;
  message.real_pid = real_pid;
  message.from_parent = from_parent;
  if ((sender.leads() || settings().failover) && !from_parent) {
    ask(sender, message);
  } else {
    const bool is_inside = from_parent && sender.leads() && sender.process_slot().has_pid_namespace;
    send(sender, message,
         ScopedDescriptor(is_inside ? sys(SYS_pidfd_open, real_pid, 0) : -1).get());
  }
}

// In a replay, the thread that had the slot before may not have ended yet.
void await_slot(const Child& child) {
  const auto& generation = the_variant.arena().slot(the_variant.id(), child.slot).generation;
  for (std::uint32_t seen = generation; seen != child.generation; seen = generation)
    ringbuf::futex_wait(&generation, seen, ringbuf::kNap);
}

void clear_handlers(Thread& child) {
  for (int signal = 1; signal <= interpose::kSignalCount; ++signal) {
    if ((child.process->signals.handled & interpose::set_of(signal)) != 0)
      set_action(child, signal, {});
  }
}

// The first process of a pid namespace, or one that joins it, has another pid there than its parent
// is told. A follower waits for the turn here.
void share_own_tid(Replica& child) {
  if (child.records() && child.process_slot().has_pid_namespace)
    child.writer.write<frames::Result>(static_cast<pid_t>(child.tid));
  if (!child.follows() || !next_is<frames::Result>(child)) return;
  child.tid = VirtualPid{static_cast<pid_t>(take<frames::Result>(make_pseudo_call(child)))};
  if (child.slot() == child.process->slot) child.process->pid = child.tid;
}

// The kernel has stored the real tid, which may be one that has an alias. The parent and the child
// both put that right, since either may look first. The child may also have ended and cleared it.
void translate_stored_tid(const CloneRequest& request, pid_t real) {
  const pid_t known = translate_pid(real);
  if (known != real && has(request, CLONE_PARENT_SETTID) && load<pid_t>(request.parent_tid) == real)
    std::atomic_ref(*reinterpret_cast<pid_t*>(request.parent_tid))
        .compare_exchange_strong(real, known);
}

// What a new thread does for itself, before its first signal or instruction.
void begin(Replica& child) {
  Thread& thread = child.thread;
  const auto& [request, rings] = births.of(child);
  if (child.leads()) child.tid = VirtualPid{child.ring_slot().tid = translate_pid(thread.real_tid)};
  if (child.leads() && has(request, CLONE_VM)) translate_stored_tid(request, thread.real_tid);
  const bool is_process = child.slot() == child.process->slot;
  // For a leader's process the coordinator fills this in.
  if (!is_process || child.follows()) child.counters().real_pid = coordinators_pid_of(child);
  if (is_process) {
    child.process->pid = child.tid;
    // With CLONE_FILES the two have all their descriptors in common anyway.
    if (!has(request, CLONE_FILES)) leave_parents_rings(child, rings);
    publish_executable(child);
    announce_process(child, {child.slot(), child.counters().generation}, thread.real_tid, false);
  }

  if (has(request, CLONE_CLEAR_SIGHAND)) clear_handlers(thread);
  interpose::apply_real_mask(interpose::real_mask(thread, thread.signals.blocked));
  open_ring(child);

  run_hooks(stage::ChildStarted{request}, child);
  take_turn(child);
  share_own_tid(child);

  if (has(request, CLONE_CHILD_SETTID)) store(request.child_tid, child.tid);
}

// Makes the real child, and returns its real tid. In the child of a fork it returns 0, and `parent`
// has become the child's Replica.
long spawn(Replica& parent, const CloneRequest& request, std::uint32_t slot, VirtualPid tid,
           int rings, Thread*& made) {
  // The child proves who it is with its parent's file of rings, which a joining parent has yet to
  // fetch.
  if (parent.follows() && !the_variant.arena().slot(the_variant.id(), slot).is_replayed)
    file_of_rings(parent);
  CloneRequest real = request;
  real.parent_tid = interpose::unless_guarded(request.parent_tid);
  const bool is_sharer = has(request, CLONE_VM) && !has(request, CLONE_THREAD);
  may_have_cleared_thread_ids |= is_sharer && has(request, CLONE_CHILD_CLEARTID);
  if (parent.follows())
    real.flags = (request.flags & (kFollowerFlags | (is_sharer ? 0 : CLONE_CHILD_CLEARTID))) |
                 (has(request, CLONE_THREAD) ? 0 : SIGCHLD);
  const ThreadVariables variables;
  births.of(variables) = {request, rings};
  // In the child of a fork this overwrites `parent`.
  const auto create = [&, role = parent.role(), process = parent.process, pid = parent.process->pid,
                       features = parent.active_features](Thread& thread) -> Replica& {
    const bool is_thread = has(request, CLONE_THREAD);
    Replica& child = Replica::create(thread, role, slot, is_thread ? process : nullptr, variables);
    child.tid = tid;
    child.active_features = features;
    if (!is_thread) child.process->parent = pid;
    return child;
  };

  // A joining follower's thread fetches its rings while it does not have the turn. A child must
  // inherit neither the lock from that, nor the descriptors.
  const Locked locked(parent, true);
  run_hooks(stage::Inheriting{request, variables}, parent);
  const interpose::SignalSet mask = interpose::block_all_signals();
  long result = -ENOMEM;
  if (!has(request, CLONE_VM)) {
    result = spawn_process(parent.thread, real);
    if (result == 0) {
      reset_domain(shares_memory_with_children());
      run_hooks(stage::Forked{}, create(parent.thread));
      return 0;
    }
  } else if ((made = prepare_thread(parent.thread, request)) != nullptr) {
    Replica& child = create(*made);
    made->awaited = has(request, CLONE_VFORK);
    if (has(request, CLONE_THREAD)) {
      ++parent.process->thread_count;
      child.counters().real_pid = coordinators_pid_of(parent);
    }
    result = spawn_thread(*made, real);
    if (failed(result)) {
      if (has(request, CLONE_THREAD)) --parent.process->thread_count;
      made->awaited = false;
      made->alive = 0;
    }
  }
  interpose::apply_real_mask(mask);
  return result;
}

// The monitor waits for a vfork child itself. The kernel's own wait would keep the parent from
// telling its followers about the child.
void await_vfork_child(Call& call, Thread& thread, const Child& child, pid_t real_pid) {
  Replica& parent = call.replica;
  yield_turn(parent);
  if (parent.follows()) next_frame(parent);
  await_departure(thread, real_pid);
  // The child maps its ring anew.
  sys(SYS_munmap, thread.attachment(), Thread::kAttachmentSize);
  if (parent.records()) recover_turn_from(child.slot, child.generation);
  take_turn(parent);
  const Locked locked(parent);
  // One that has exited has done this itself, but not one that was killed or has executed.
  if (thread.clear_tid != 0) store(thread.clear_tid, 0);
  thread.awaited = false;
}

long make_child(Call& call, const CloneRequest& request, long error = 0) {
  Replica& replica = call.replica;
  long result = check_request(call, request, error);
  if (failed(result)) return confirm_result(call, result);

  const bool makes_process = !has(request, CLONE_THREAD);
  if (makes_process) mark_inheritable_pipes_shared();
  if (has(request, CLONE_PARENT_SETTID | CLONE_PIDFD))
    expose_to_kernel(replica, request.parent_tid, sizeof(int));

  Child child;
  Thread* made = nullptr;
  long real_tid = 0;
  if (replica.leads()) {
    widen_domain(replica, domain_needed(replica, request));
    if (replica.records()) replica.writer.publish();
    const std::optional<std::uint32_t> slot = allocate_slot(replica, makes_process);
    if (!slot) return share_result(call, -EAGAIN);
    child = {*slot, the_variant.arena().ring(*slot).generation};
    if (makes_process) {
      inherit_mirrors(replica, child.slot);
      protocol::RingSlot& process = the_variant.arena().ring(child.slot);
      process.has_pid_namespace =
          has(request, CLONE_NEWPID) || replica.process_slot().has_pid_namespace;
      process.has_served = false;
      process.listener = replica.process_slot().listener;
    }
    const int rings = makes_process && !has(request, CLONE_FILES)
                          ? make_rings_for_child(replica, child.slot)
                          : -1;
    result = real_tid = spawn(replica, request, child.slot, {}, rings, made);
    if (rings >= 0 && real_tid != 0) sys(SYS_close, rings);
    if (failed(result)) the_variant.arena().abandon_slot(child.slot);
    if (result > 0) translate_stored_tid(request, static_cast<pid_t>(result));
    if (result > 0 && has(request, CLONE_PIDFD))
      child.pidfd = load<int>(request.parent_tid).value_or(-1);
  }
  if (replica.follows() || real_tid != 0) {
    if (replica.leads() && makes_process && !failed(result))
      announce_process(replica, child, static_cast<pid_t>(result), true);
    result = share_result(call, translate_pid(static_cast<pid_t>(result)));
    if (failed(result)) return result;
    share(call, child);
  }
  if (replica.follows()) {
    await_slot(child);
    real_tid =
        spawn(replica, request, child.slot, VirtualPid{static_cast<pid_t>(result)}, -1, made);
    if (failed(real_tid)) cannot_follow(call, "the follower cannot make a child");
    if (real_tid != 0 && makes_process)
      announce_process(replica, child, static_cast<pid_t>(real_tid), true);
    if (real_tid != 0 && has(request, CLONE_PARENT_SETTID | CLONE_PIDFD)) {
      store(request.parent_tid, has(request, CLONE_PIDFD) ? child.pidfd : static_cast<int>(result));
    }
  }

  if (real_tid == 0) {
    begin(replica);
    return 0;
  }
  make_room_for(replica, child.pidfd);
  if (made != nullptr && has(request, CLONE_VFORK))
    await_vfork_child(call, *made, child, static_cast<pid_t>(real_tid));
  return result;
}

}  // namespace

template <>
long handle<"fork">(Call& call) {
  return make_child(call, {.flags = SIGCHLD});
}

template <>
long handle<"vfork">(Call& call) {
  return make_child(call, {.flags = CLONE_VM | CLONE_VFORK | SIGCHLD});
}

template <>
long handle<"clone">(Call& call) {
  const Arguments& given = call.arguments;
  return make_child(call, {call.amount(0) & UINT32_MAX, given[1], given[2], given[3], given[4]});
}

template <>
long handle<"clone3">(Call& call) {
  CloneRequest request;
  const long error = read_clone3(call, request);
  return make_child(call, request, error);
}

}  // namespace variants

void interpose::start_child(Thread& thread) {
  variants::Replica& child = variants::Replica::of(thread);
  variants::begin(child);
  end_record(child);
  rdtsc::arm_required_traps(thread);
}

// fork, vfork, clone and clone3. The leader's child gets a slot, and each follower makes a child of
// its own that reads that slot's ring.
#include <linux/sched.h>

#include <algorithm>

#include "interpose/address_space.h"
#include "interpose/handler.h"
#include "interpose/program_memory.h"
#include "interpose/signals.h"
#include "interpose/spawn.h"
#include "rdtsc/traps.h"
#include "variants/arguments.h"
#include "variants/builds/following.h"
#include "variants/calls/handlers.h"
#include "variants/calls/proc_files.h"
#include "variants/channel.h"
#include "variants/descriptor_table.h"
#include "variants/divergence.h"
#include "variants/domain.h"
#include "variants/exchange.h"
#include "variants/failover/keeper.h"
#include "variants/failover/pids.h"
#include "variants/failover/thread_settings.h"
#include "variants/failover/timers.h"
#include "variants/mapped_stores.h"
#include "variants/mirrors.h"
#include "variants/own_pipes.h"
#include "variants/plugins/plugins.h"
#include "variants/privileges.h"
#include "variants/signal_delivery.h"
#include "variants/slots.h"

namespace variants {
namespace {

using interpose::CloneRequest;
using protocol::Domain;

// The rest is about things that a follower does not have, such as descriptors and namespaces.
constexpr std::uint64_t kFollowerFlags =
    CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS;

constexpr std::uint64_t kNewNamespaces =
    CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWNET;

struct Child {
  std::uint32_t slot = 0;
  std::uint32_t generation = 0;
  int pidfd = -1;
};

bool has(const CloneRequest& request, std::uint64_t flag) { return (request.flags & flag) != 0; }

// Returns 0 or an error. The real call is always clone, so that ENOSYS makes libc fall back on it.
long read_clone3(const Call& call, CloneRequest& request) {
  clone_args given{};
  const std::size_t size = call.arguments[1];
  if (size < CLONE_ARGS_SIZE_VER0) return -EINVAL;
  if (size > interpose::kPageSize) return -E2BIG;
  if (!interpose::copy_from_program(&given, call.arguments[0], std::min(size, sizeof given)))
    return -EFAULT;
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
  return beyond_clone ? -ENOSYS : 0;
}

long read_request(Call& call, CloneRequest& request) {
  const syscalls::Arguments& given = call.arguments;
  long error = 0;
  if (call.number == SYS_fork) request = {.flags = SIGCHLD};
  if (call.number == SYS_vfork) request = {.flags = CLONE_VM | CLONE_VFORK | SIGCHLD};
  if (call.number == SYS_clone)
    request = {static_cast<std::uint32_t>(given[0]), given[1], given[2], given[3], given[4]};
  if (call.number == SYS_clone3) error = read_clone3(call, request);
  check_value(call, 0, request.flags);
  check_address(call, 1, request.stack_pointer);
  if (has(request, CLONE_SETTLS)) check_address(call, 4, request.tls);
  // The virtual signal state is shared by threads only, and pids must mean the same to everyone.
  const bool shares_actions_only = has(request, CLONE_SIGHAND) && !has(request, CLONE_THREAD);
  return error == 0 && (has(request, CLONE_NEWPID) || shares_actions_only) ? -EINVAL : error;
}

bool shares_memory_with_children() {
  return std::ranges::any_of(interpose::address_map().all(), [](const interpose::Mapping& mapping) {
    return mapping.attributes.tag != kNoTag;
  });
}

Domain domain_needed(const Replica& replica, const CloneRequest& request) {
  if (has(request, CLONE_VM))
    return has(request, CLONE_THREAD | CLONE_VFORK) ? Domain::kPrivate : Domain::kRun;
  const Locked locked(replica);
  return shares_memory_with_children() ? Domain::kRun : Domain::kNone;
}

void announce_process(Replica& sender, const Child& child, pid_t real_pid, bool from_parent) {
  protocol::Message message = make_message(sender, protocol::Topic::kStarted);
  message.slot = child.slot;
  message.generation = child.generation;
  message.real_pid = real_pid;
  message.from_parent = from_parent;
  if ((sender.leads() || the_variant.run().failover) && !from_parent) {
    ask(sender, message);
  } else {
    send(sender, message);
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

// What a new thread does for itself, before its first signal or instruction.
void begin(Replica& child) {
  Thread& thread = child.thread;
  if (child.leads()) child.tid = VirtualPid{child.ring_slot().tid = translate_pid(thread.real_tid)};
  child.counters().real_pid = thread.process->real_pid;
  if (child.slot() == child.process->slot) {
    child.process->pid = child.tid;
    leave_parents_rings(child, child.new_rings);
    publish_executable(child);
    announce_process(child, {child.slot(), child.counters().generation}, thread.real_tid, false);
    start_keeper(child);
  }
  save_thread_settings(child);
  if (has(child.birth, CLONE_CLEAR_SIGHAND)) clear_handlers(thread);
  interpose::apply_real_mask(interpose::real_mask(thread, thread.signals.blocked));
  child.open_ring();
  if (!has(child.birth, CLONE_VM)) restart_plugins(child);
  take_turn(child);
  if (child.follows()) child.next();  // Waits for the turn.
  if (has(child.birth, CLONE_CHILD_SETTID)) interpose::store(child.birth.child_tid, child.tid);
}

// Makes the real child, and returns its real tid. In the child of a fork it returns 0, and `parent`
// has become the child's Replica.
long spawn(Replica& parent, const CloneRequest& request, std::uint32_t slot, VirtualPid tid,
           int rings, Thread*& made) {
  // The child shows its parent's file to get its own, and a joining parent may have none yet.
  if (parent.follows() && !the_variant.arena().slot(the_variant.id(), slot).is_replayed)
    file_of_rings(parent);
  CloneRequest real = request;
  if (parent.follows())
    real.flags = (request.flags & (kFollowerFlags | CLONE_CHILD_CLEARTID)) |
                 (has(request, CLONE_THREAD) ? 0 : SIGCHLD);
  const auto create = [&, role = parent.role(), process = parent.process, pid = parent.process->pid,
                       flow = parent.flow, sandbox = parent.sandbox,
                       counter_faults = parent.counter_faults,
                       bar = parent.process->state.bar](Thread& thread) -> Replica& {
    Replica& child =
        Replica::create(thread, role, slot, has(request, CLONE_THREAD) ? process : nullptr);
    child.tid = tid;
    child.birth = request;
    child.new_rings = rings;
    child.flow = flow;
    child.flow.before.reset();
    child.counter_faults = counter_faults;
    apply_sandbox(child, sandbox);
    if (has(request, CLONE_THREAD)) return child;
    child.process->parent = pid;
    child.process->state.bar =
        has(request, kNewNamespaces) ? Bar{protocol::Hindrance::kNamespaces, SYS_clone} : bar;
    return child;
  };

  const Locked locked(parent);
  const interpose::SignalSet mask = interpose::block_all_signals();
  long result = -ENOMEM;
  if (!has(request, CLONE_VM)) {
    result = spawn_process(parent.thread, real);
    if (result == 0) {
      reset_domain(shares_memory_with_children());
      forget_timers();
      mark_pipes_inherited();
      forget_streams();
      const OpenDetour detour = parent.detour;
      const OpenFunctions functions = parent.functions;
      Replica& child = create(parent.thread);
      child.detour = detour;
      child.functions = functions;
      return 0;
    }
  } else if ((made = prepare_thread(parent.thread, request)) != nullptr) {
    Replica& child = create(*made);
    made->awaited = has(request, CLONE_VFORK);
    if (has(request, CLONE_THREAD)) {
      ++parent.process->thread_count;
      child.counters().real_pid = parent.thread.process->real_pid;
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

// vfork's wait. The kernel's own would keep the parent from telling its followers about the child.
void await_vfork_child(Call& call, Thread& thread, const Child& child) {
  Replica& parent = call.replica;
  yield_turn(parent);
  if (parent.follows()) parent.next();
  await_departure(thread);
  sys(SYS_munmap, thread.attachment(),
      Thread::kAttachmentSize);  // The child goes on with that ring.
  if (parent.records()) recover_turn_from(child.slot, child.generation);
  take_turn(parent);
  const Locked locked(parent);
  thread.awaited = false;
}

}  // namespace

long handle_clone(Call& call) {
  Replica& replica = call.replica;
  CloneRequest request;
  long result = read_request(call, request);
  if (failed(result)) return confirm_result(call, result);

  const bool makes_process = !has(request, CLONE_THREAD);
  if (makes_process) mark_inheritable_pipes_shared();
  if (has(request, CLONE_PARENT_SETTID | CLONE_PIDFD))
    expose_to_kernel(replica, request.parent_tid, sizeof(int));
  if (makes_process && (request.flags & CSIGNAL) != SIGCHLD)
    replica.process->has_silent_children = true;
  Child child;
  Thread* made = nullptr;
  long real_tid = 0;
  if (replica.leads()) {
    widen_domain(replica, domain_needed(replica, request));
    if (replica.records()) replica.producer().publish();
    const std::optional<std::uint32_t> slot = allocate_slot(replica, makes_process);
    if (!slot) return share_result(call, -EAGAIN);
    child = {*slot, the_variant.arena().ring(*slot).generation};
    if (makes_process) inherit_mirrors(replica, child.slot);
    const int rings = makes_process && !has(request, CLONE_FILES)
                          ? make_rings_for_child(replica, child.slot)
                          : -1;
    result = real_tid = spawn(replica, request, child.slot, {}, rings, made);
    if (rings >= 0 && real_tid != 0) sys(SYS_close, rings);
    if (failed(result)) the_variant.arena().abandon_slot(child.slot);
    if (result > 0 && has(request, CLONE_PIDFD))
      child.pidfd = interpose::load<int>(request.parent_tid).value_or(-1);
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
      interpose::store(request.parent_tid,
                       has(request, CLONE_PIDFD) ? child.pidfd : static_cast<int>(result));
    }
  }

  if (real_tid == 0) {
    begin(replica);
    return 0;
  }
  make_room_for(replica, child.pidfd);
  if (made != nullptr && has(request, CLONE_VFORK)) await_vfork_child(call, *made, child);
  return result;
}

}  // namespace variants

void interpose::start_child(Thread& thread) {
  variants::Replica& child = variants::Replica::of(thread);
  variants::begin(child);
  end_record(child);
  rdtsc::arm_required_traps(thread);
}

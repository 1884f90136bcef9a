#include "variants/seeding/restoring.h"

#include <asm/prctl.h>
#include <sched.h>
#include <sys/prctl.h>

#include "interpose/address_space.h"
#include "interpose/loader.h"
#include "interpose/rewriter.h"
#include "interpose/signals.h"
#include "interpose/spawn.h"
#include "interpose/vector_state.h"
#include "rdtsc/traps.h"
#include "variants/descriptors/own_pipes.h"
#include "variants/engine/reading.h"
#include "variants/engine/signal_delivery.h"
#include "variants/failover/context.h"
#include "variants/failover/tracked_state.h"
#include "variants/failover/tracking.h"
#include "variants/instructions/instructions.h"
#include "variants/memory/write_watch.h"
#include "variants/seeding/carried_state.h"
#include "variants/seeding/gathering.h"
#include "variants/seeding/kernel_state.h"
#include "variants/seeding/restored_memory.h"
#include "variants/state/channel.h"
#include "variants/state/shared_memory.h"
#include "variants/state/virtual_pids.h"
#include "variants/tools/flow.h"

namespace variants {
namespace {

using protocol::PlannedProcess;

Replica& make_first_replica(Thread& thread, std::uint32_t slot, std::uint32_t process_slot) {
  Replica& replica = Replica::create(thread, Role::kFollower, slot, nullptr);
  replica.process->slot = process_slot;
  review_features(replica);
  run_hooks(stage::MonitorStarted{}, replica);
  return replica;
}

// Returns whether the caller is the new process. An orphan gets a parent that ends at once.
bool fork_for(Thread& thread, const PlannedProcess& planned) {
  const auto fork = [&] {
    const long pid = spawn_process(thread, {.flags = SIGCHLD});
    if (failed(pid)) fail("it cannot make as many processes as the leader has");
    return pid == 0;
  };
  if (!fork()) return false;
  if (planned.parent == PlannedProcess::kOrphan && !fork()) sys(SYS_exit_group, 0);
  Replica& child = make_first_replica(thread, planned.slot, planned.slot);
  Message message = make_message(child, Topic::kStarted);
  message.generation = planned.generation;
  ask(child, message);
  return true;
}

// Returns in each process, with its part of the plan.
const PlannedProcess& make_processes(Thread& thread, std::span<const PlannedProcess> plan) {
  const PlannedProcess* own = &plan.front();
  for (const PlannedProcess& planned : plan.subspan(1)) {
    if (planned.parent == PlannedProcess::kOrphan && own == &plan.front() &&
        fork_for(thread, planned))
      own = &planned;
  }
  take_session(*own);
  for (const PlannedProcess& planned : plan) {
    if (planned.parent == own->slot && fork_for(thread, planned)) take_session(*(own = &planned));
  }
  return *own;
}

// glibc keeps it in each thread's control block. The image has it before its pages are restored.
std::uint64_t find_pointer_guard(Carrier carrier, Address thread_pointer) {
  constexpr std::size_t kOffset = 0x30;
  std::uint64_t guard = 0;
  Range run;
  for (carrier.carry(run); run.size() != 0 && !carrier.has_failed(); carrier.carry(run)) {
    const Range own = carrier.moved(run);
    carrier.skip(own.contains(thread_pointer + kOffset) ? thread_pointer + kOffset - own.start
                                                        : run.size());
    if (!own.contains(thread_pointer + kOffset)) continue;
    carrier.carry(guard);
    break;
  }
  return guard;
}

void move_registers(const Replica& replica, const Carrier& carrier, const PointerGuess& guess) {
  interpose::Registers& registers = replica.thread.registers;
  const std::uint64_t flags = registers.rflags;
  carrier.move(registers.rip, registers.rsp);
  const Address stack = registers.rsp;
  for (std::uint64_t& word : std::span(&registers.r8, sizeof registers / sizeof flags))
    word = guess.moved_index(guess.moved(word), stack);
  registers.rflags = flags;
  for (std::uint64_t& word : parked_state(replica)->vector_state) word = guess.moved(word);
}

// Returns the first thread.
Replica& restore_image(Thread& thread, int image, bool has_context) {
  protocol::ImageHeader header{};
  Carrier(image, 0, {}, 0).carry(header);
  const Range window{header.window, header.window + protocol::kWindowSize};
  Carrier carrier(image, header.state_offset, window, the_variant.window());
  std::uint32_t first_slot = 0;
  KernelState kernel_state{};
  carrier.carry(first_slot, kernel_state);
  keep_secrets(kernel_state);
  if (first_slot >= the_variant.arena().geometry().slot_count) fail("its image is damaged");
  Replica& first = make_first_replica(thread, first_slot, Replica::of(thread).process->slot);

  interpose::start_address_space(
      the_variant.window(),
      std::span(settings().windows).first(the_variant.arena().geometry().variant_count), {});
  carry_process(carrier, first);
  restore_mappings(carrier, first);
  restore_threads(carrier, first);

  Address thread_pointer = 0;
  for_each_sibling(first, [&](const Replica& sibling) {
    if (parked_state(sibling)->place != ParkedThread::Place::kEnded)
      thread_pointer = parked_state(sibling)->thread_pointer;
  });
  const PointerGuess guess(header.window, find_pointer_guard(carrier, thread_pointer));
  Carrier early(image, sizeof header, window, the_variant.window());
  carry_unread_bytes(early);
  restore_pages(early, guess);
  restore_pages(carrier, guess);
  if (early.has_failed() || carrier.has_failed()) fail("its image is damaged");
  guess.move_radix_roots();
  for_each_sibling(first, [&](const Replica& sibling) { move_registers(sibling, carrier, guess); });
  interpose::move_stubs(carrier);
  interpose::repeat_description();

  TrackedState& tracked = tracked_state(first);
  tracked.lacks_context = !has_context;
  if (!take_kernel_state(kernel_state) &&
      tracked.blocker.refusal_reason == protocol::RefusalReason::kNone)
    tracked.blocker = {protocol::RefusalReason::kNotRepeated, SYS_prctl};
  return first;
}

// The thread goes on from where the leader's has parked.
void go_on(Thread& thread) {
  Replica& replica = Replica::of(thread);
  const ParkedThread& parked = *std::exchange(parked_state(replica), nullptr);
  const ParkedThread::Place place = parked.place;
  review_features(replica);
  sys(SYS_arch_prctl, ARCH_SET_FS, parked.thread_pointer);
  sys(SYS_prctl, PR_SET_NAME, parked.name.data());
  if (the_variant.may_hand_over()) sys(SYS_prctl, PR_SET_TIMERSLACK, parked.timer_slack);
  if (!interpose::restore_own_vector_state(parked.vector_state.data()))
    fail("this processor lacks registers that the program has used");
  memory_of_parked_state(replica).free();
  if (counter_mode(replica).is_forbidden) rdtsc::trap_counter();
  rdtsc::arm_required_traps(thread);
  interpose::apply_real_mask(real_mask(thread, thread.signals.blocked));
  replica.counters().real_pid = coordinators_pid_of(replica);
  open_ring(replica);
  replica.reader.end_record();

  // This waits for the turn.
  next_frame(replica);
  if (place == ParkedThread::Place::kBeforeCall) {
    thread.event = interpose::Event::kCall;
    interpose::restart_event();
  }
  thread.event = interpose::Event::kInterrupt;
  Call call = make_pseudo_call(replica);
  call.announced = place == ParkedThread::Place::kAfterCall;
  end_event(call);
}

[[noreturn]] void start_threads(Replica& first) {
  constexpr std::uint64_t kFlags =
      CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM;
  const bool has_ended = parked_state(first)->place == ParkedThread::Place::kEnded;
  if (has_ended) --first.process->thread_count;
  interpose::block_all_signals();
  // A thread that runs may make others.
  interpose::the_lock.lock();
  for_each_sibling(first, [&](Replica& sibling) {
    sibling.thread.start = go_on;
    if (&sibling != &first && failed(spawn_thread(sibling.thread, {.flags = kFlags})))
      fail("it cannot make as many threads as the leader has");
  });
  interpose::the_lock.unlock();
  if (has_ended) sys(SYS_exit, 0);
  go_on(first.thread);
  interpose::resume();
}

}  // namespace

void start_from_snapshot(Replica& replica) {
  Thread& thread = replica.thread;
  Buffer plan;
  {
    const ScopedDescriptor file(fetch(make_message(replica, Topic::kFetchPlan)));
    const long size = sys(SYS_lseek, file.get(), 0, SEEK_END);
    sys(SYS_pread64, file.get(), plan.extend(size), size, 0);
  }
  const PlannedProcess& planned = make_processes(thread, plan.as<const PlannedProcess>());

  Replica* first = &Replica::of(thread);
  {
    const Answer answer(make_message(*first, Topic::kFetchSeed));
    const ScopedDescriptor image(answer.take());
    if (!image.valid()) fail("cannot get the leader's files");
    if (!first->counters().is_replayed) first->hidden().hide(Hidden::kRings, answer.take());
    const bool has_context = !the_variant.may_hand_over() || enter_leaders_context(*first);
    take_limits_and_credentials(planned);
    plan.free();
    first = &restore_image(thread, image.get(), has_context);
  }
  watch_mappings(*first);
  load_flow_table(*first);
  publish_blocker(*first);
  ask(*first, make_message(*first, Topic::kSeeded));
  start_threads(*first);
}

}  // namespace variants

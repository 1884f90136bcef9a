// The monitor has been executed, by the coordinator or in place of the program's execve.
#include <elf.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <utility>

#include "interpose/kernel_vdso.h"
#include "interpose/signals.h"
#include "interpose/traps.h"
#include "interpose/vector_state.h"
#include "rdtsc/traps.h"
#include "variants/calls/exec.h"
#include "variants/engine/exchange.h"
#include "variants/engine/exec_state.h"
#include "variants/engine/hidden_descriptors.h"
#include "variants/engine/signal_delivery.h"
#include "variants/engine/stages.h"
#include "variants/isolation/calls.h"
#include "variants/memory/mirrors.h"
#include "variants/memory/new_code.h"
#include "variants/plugins/plugins.h"
#include "variants/protocol/launch.h"
#include "variants/quirks/layout.h"
#include "variants/sandbox/confinement.h"
#include "variants/seeding/restoring.h"
#include "variants/state/channel.h"
#include "variants/state/shared_memory.h"
#include "variants/state/virtual_pids.h"

namespace variants {
namespace {

using interpose::ExecTarget;
using protocol::Launch;

// What all variants start from, which is the leader's.
struct Origin {
  VirtualPid pid;
  VirtualPid parent;
  int executable;
  int interpreter;
  std::size_t name_size;
  std::size_t script_words_size;
  struct {
    interpose::Randomness layout;
    std::array<std::uint8_t, 16> program;
  } random;
  std::size_t auxiliary_count;
  std::array<Elf64_auxv_t, 40> auxiliary;
};

void take_descriptors(interpose::HiddenDescriptors& hidden, const Launch& launch) {
  if (!launch.is_first()) {
    if (launch.old_executable >= 0) sys(SYS_close, launch.old_executable);
    return hidden.adopt({launch.image, -1, launch.rings, launch.replay_rings, launch.channel});
  }
  hidden.hide(Hidden::kChannel, launch.channel);
  hidden.hide(Hidden::kRings, launch.rings);
  hidden.hide(Hidden::kReplayRings, launch.replay_rings);
  hidden.hide(Hidden::kImage, launch.image);
}

Replica& make_replica(Thread& thread, const Launch& launch) {
  const Role role = !the_variant.leads()          ? Role::kFollower
                    : the_variant.has_followers() ? Role::kLeader
                                                  : Role::kAlone;
  Replica& replica = Replica::create(thread, role, launch.slot, nullptr);
  replica.process->slot = launch.process_slot;
  review_features(replica);
  run_hooks(stage::MonitorStarted{}, replica);
  if (!launch.is_first()) {
    // The process's other threads are gone, and this one is in no domain now.
    const protocol::Arena& arena = the_variant.arena();
    arena.release_threads(the_variant.id(), coordinators_pid_of(replica), launch.process_slot,
                          launch.slot);
    if (replica.leads()) arena.recover_turn(arena.run().turn, launch.slot);
    review_mirrors(replica);
  }
  return replica;
}

void arm_traps(Thread& thread, const Launch& launch) {
  interpose::measure_vector_state();
  start_signals(thread, launch.blocked_signals, launch.ignored_signals, !the_variant.leads());
  if (failed(interpose::arm_call_trap())) fail("cannot turn on Syscall User Dispatch");

  const protocol::Tools& tools = settings().tools;
  const bool has_followers = the_variant.has_followers();
  rdtsc::start_traps(has_followers                                      ? possible_traps()
                     : tools.has_plugins || tools.tracing.wants_counter ? rdtsc::kCounterTrap
                                                                        : 0);
  // A lone leader does not know where in its code the instruction is.
  if (!has_followers && tools.tracing.wants_counter) rdtsc::require_traps(rdtsc::kCounterTrap);
}

void open_first_target(Replica& replica, const char* path, ExecTarget& target) {
  const long error = open_program(replica, AT_FDCWD, path, 0, target);
  if (!failed(error)) return;
  Message message = make_message(replica, Topic::kCannotRun);
  message.error = static_cast<int>(-error);
  message.notice = notice_for(target.objection);
  send(replica, message);
  sys(SYS_exit_group, 126);
}

Origin make_origin(const Thread& thread, const ExecTarget& target,
                   std::span<const Elf64_auxv_t> auxiliary) {
  Origin origin{.pid = VirtualPid{translate_pid(thread.real_tid)},
                .parent = VirtualPid{translate_pid(static_cast<pid_t>(sys(SYS_getppid)))},
                .executable = target.executable,
                .interpreter = target.interpreter,
                .name_size = target.name.view().size(),
                .script_words_size = target.script_words.view().size(),
                .random = {},
                .auxiliary_count = std::min(auxiliary.size(), Origin{}.auxiliary.size()),
                .auxiliary = {}};
  sys(SYS_getrandom, &origin.random, sizeof origin.random, 0);
  // No byte is zero, since that would end an address that is copied as a string.
  if (settings().has_fixed_layout) origin.random.layout.fill(0x1'5d3b'7000);
  std::ranges::copy(auxiliary.first(origin.auxiliary_count), origin.auxiliary.begin());
  return origin;
}

template <std::size_t kCapacity>
void share_text(Call& call, Text<kCapacity>& text, std::size_t size) {
  std::array<char, kCapacity> characters;
  std::ranges::copy(text.view(), characters.begin());
  share_bytes(call, characters.data(), size);
  text = {};
  text << std::string_view(characters.data(), size);
}

void share_target(Call& call, const Origin& origin, ExecTarget& target) {
  share_text(call, target.name, origin.name_size);
  share_text(call, target.script_words, origin.script_words_size);
  target.executable = origin.executable;
  target.interpreter = origin.interpreter;
}

void take_identity(Replica& replica, const Origin& origin) {
  replica.tid = replica.process->pid = origin.pid;
  replica.process->parent = origin.parent;
  const auto pid = static_cast<pid_t>(origin.pid);
  if (replica.leads()) replica.ring_slot().tid = pid;
  // The world knows this process as the program, though it follows now.
  if (replica.follows() && pids_are_aliased() && pid == replica.thread.process->real_pid) {
    start_relaying(replica.thread);
    interpose::apply_real_mask(0);
  }
}

}  // namespace
}  // namespace variants

void interpose::start_program(Thread& thread, const std::uint64_t* kernel_stack) {
  using namespace variants;
  const KernelStack given(kernel_stack);
  if (given.arguments.size() < protocol::kLaunchArgumentCount)
    fail("the monitor is for mvx to run");
  const Strings extra = given.arguments.last(protocol::kLaunchArgumentCount);
  const Launch launch = Launch::decode(extra[2]);
  const Strings arguments =
      given.arguments.first(given.arguments.size() - extra.size() - launch.state_argument_count);
  take_descriptors(thread.process->hidden, launch);
  join_run(launch.variant, launch.geometry, launch.first_answer);
  if (settings().isolation != protocol::Isolation::kOff)
    isolate(thread, kernel_stack, launch.is_first());
  runs_own_build = launch.executable >= 0;
  Replica& replica = make_replica(thread, launch);
  ExecState state(given.arguments.subspan(arguments.size(), launch.state_argument_count));
  if (!launch.is_first()) run_hooks(stage::CrossingExec{state}, replica);
  arm_traps(thread, launch);

  if (launch.is_first() && replica.follows() && settings().confined &&
      failed(
          confine_follower((the_variant.run().crossbuild_variants >> launch.variant & 1) != 0))) {
    if (settings().is_replay) fail("a recording is not replayed without a seccomp filter");
    protocol::Message message = make_message(replica, protocol::Topic::kNotice);
    message.notice = protocol::Notice::kUnconfined;
    send(replica, message);
  }
  const auto vdso = std::ranges::find(given.auxiliary, AT_SYSINFO_EHDR, &Elf64_auxv_t::a_type);
  if (vdso != given.auxiliary.end()) set_kernel_vdso(vdso->a_un.a_val);
  if (launch.is_first() && the_variant.run().descents[launch.variant].is_seeded) {
    keep_auxiliary_vector(given.auxiliary);
    start_from_snapshot(replica);
  }
  open_ring(replica);

  ExecTarget target;
  Origin origin{};
  const bool loads_own = replica.leads() || replica.is_crossbuild();
  if (loads_own) {
    if (launch.is_first()) {
      open_first_target(replica, extra[0], target);
    } else {
      target.executable = launch.executable;
      target.interpreter = launch.interpreter;
      target.name << extra[0];
      target.script_words << extra[1];
    }
  }
  if (replica.leads()) origin = make_origin(thread, target, given.auxiliary);
  Call call(replica, SYS_execve, {});
  share_result(call, 0);
  share(call, origin);
  ExecTarget leaders;
  share_target(call, origin, replica.is_crossbuild() ? leaders : target);
  take_identity(replica, origin);

  run_hooks(stage::ProgramStarting{target, launch.is_first() ? extra[0] : nullptr, arguments,
                                   given.environment, given.auxiliary},
            call);
  start_address_space(the_variant.window(),
                      std::span(settings().windows).first(launch.geometry.variant_count),
                      origin.random.layout, own_shifts());
  start_layout();
  const LoadedProgram loaded =
      load_program(thread, {.target = target,
                            .arguments = arguments,
                            .environment = given.environment,
                            .auxiliary = std::span(origin.auxiliary).first(origin.auxiliary_count),
                            .random = origin.random.program});
  if (loaded.fixed_address && the_variant.layouts_differ() && !replica.alone())
    notify(replica, protocol::Notice::kFixedAddress, target.name.view());
  if (loads_own) {
    thread.process->hidden.hide(Hidden::kExecutable, std::exchange(target.executable, -1));
    target.close_files();
    publish_executable(replica);
  }
  run_hooks(stage::ProgramLoaded{target, loaded.dynamic_linker}, call);
  call.announced = true;
  end_event(call);
  if (loaded.executable_stack) prepare_unknown_code();
  rdtsc::arm_required_traps(thread);
}

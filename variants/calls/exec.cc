// execve runs the monitor again, which then loads the program: see monitor/startup.cc. The record
// of the call is begun here and, unless the call fails, ended there.
#include "variants/calls/exec.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/resource.h>

#include <array>
#include <climits>
#include <csignal>
#include <optional>
#include <span>

#include "interpose/signals.h"
#include "variants/calls/switching.h"
#include "variants/engine/exec_state.h"
#include "variants/engine/pipeline.h"
#include "variants/engine/robust_mutexes.h"
#include "variants/proc/proc_files.h"
#include "variants/protocol/launch.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

using interpose::ExecTarget;

// The index of the path. The arguments and the environment follow it.
std::size_t path_index(const Call& call) { return *call.description.paths; }

long open_target(const Call& call, ExecTarget& target) {
  std::array<char, PATH_MAX> path;
  // The path may have been redirected. If not, it is known to be none of the monitor's.
  const OwnMemory own;
  if (const long error = interpose::copy_string(path, call.real[path_index(call)]); failed(error))
    return error;
  const bool relative = path_index(call) != 0;
  const long result =
      open_program(call.replica, relative ? static_cast<int>(call.real[0]) : AT_FDCWD, path.data(),
                   relative ? call.integer(4) : 0, target);
  if (target.objection != interpose::Objection::kNone)
    notify(call.replica, notice_for(target.objection), target.name.view());
  if (is_redirected(call) &&
      !failed(interpose::copy_string(path, call.arguments[path_index(call)]))) {
    target.name = {};
    target.name << path.data();
  }
  for (const int file : {target.executable, target.interpreter}) {
    if (file >= 0) sys(SYS_fcntl, file, F_SETFD, 0);
  }
  return result;
}

protocol::Launch make_launch(const Replica& replica, const ExecTarget& target,
                             std::uint32_t state_argument_count) {
  const interpose::Process& process = *replica.thread.process;
  return {.blocked_signals = replica.thread.signals.blocked,
          .ignored_signals = ignored_signals(process),
          .geometry = the_variant.arena().geometry(),
          .variant = the_variant.id(),
          .slot = replica.slot(),
          .process_slot = replica.process->slot,
          .image = process.hidden[Hidden::kImage],
          .rings = process.hidden[Hidden::kRings],
          .replay_rings = process.hidden[Hidden::kReplayRings],
          .channel = process.hidden[Hidden::kChannel],
          .old_executable = process.hidden[Hidden::kExecutable],
          .executable = target.executable,
          .interpreter = target.interpreter,
          .state_argument_count = state_argument_count};
}

// Copies a list that ends in a null pointer. Returns its length or an error.
long copy_list(Address list, std::span<Address> words) {
  for (std::size_t count = 0; count < words.size(); ++count) {
    const std::optional<Address> word =
        list != 0 ? load<Address>(list + count * sizeof(Address)) : 0;
    if (!word) return -EFAULT;
    if (*word == 0) return static_cast<long>(count);
    words[count] = *word;
  }
  return -E2BIG;
}

// Returns only if it fails.
long execute_monitor(Call& call, const ExecTarget& target, bool switches = false) {
  constexpr std::size_t kMostOwnArguments = 2048;
  constexpr std::size_t kRoomToAdd =
      kMostOwnArguments + protocol::kLaunchArgumentCount + sizeof(protocol::Build::Words);
  Replica& replica = call.replica;
  const std::span scratch = replica.map_scratch();
  const std::span text(reinterpret_cast<char*>(scratch.data()), ExecState::kRoom);
  std::span words(reinterpret_cast<Address*>(text.data() + text.size()),
                  (scratch.size() - text.size()) / sizeof(Address));
  Address environment = call.arguments[path_index(call) + 2];
  if (switches) {
    const long size = copy_list(environment, words.first(words.size() / 2));
    if (failed(size)) return size;
    environment = address_of(words.data());
    words = words.subspan(switch_variables(words, size) + 1);
  }
  const long given =
      copy_list(call.arguments[path_index(call) + 1], words.first(words.size() - kRoomToAdd));
  if (failed(given)) return given;
  std::size_t count = switches ? switch_arguments(words, given) : given;
  ExecState state(text, words.subspan(count, kMostOwnArguments));
  run_hooks(stage::CrossingExec{state}, replica);
  count += state.count();
  const protocol::Launch::Encoded launch = make_launch(replica, target, state.count()).encode();
  words[count++] = address_of(target.name.c_str());
  words[count++] = address_of(target.script_words.c_str());
  words[count++] = address_of(launch.data());
  words[count] = 0;
  // The coordinator interrupts with SIGSEGV, which has no handler until the new monitor is running.
  const interpose::SignalSet interruption = interpose::set_of(SIGSEGV);
  sys(SYS_rt_sigprocmask, SIG_BLOCK, &interruption, nullptr, sizeof interruption);
  const long result =
      make_real_call(call, SYS_execveat,
                     {static_cast<std::uint64_t>(replica.hidden()[Hidden::kImage]), address_of(""),
                      address_of(words.data()), environment, AT_EMPTY_PATH});
  sys(SYS_rt_sigprocmask, SIG_UNBLOCK, &interruption, nullptr, sizeof interruption);
  return result;
}

long exec_in_leader(Call& call, ExecTarget& target) {
  Replica& replica = call.replica;
  run_hooks(stage::Exiting{true}, replica);
  if (replica.records()) replica.writer.publish();
  // Threads that are about to be killed must not run, so with any the turn is kept until they are.
  if (replica.process->thread_count == 1) yield_turn(replica);
  const long result = execute_monitor(call, target);
  run_hooks(stage::ExecFailed{result}, replica);
  take_turn(replica);
  target.close_files();
  return result;
}

// The new monitor asks for the arena through a socket pair. Closing the old executable makes room
// for one end, and it can raise a soft limit.
bool has_room_for_new_monitor(const ExecTarget& target) {
  rlimit limit{};
  sys(SYS_getrlimit, RLIMIT_NOFILE, &limit);
  return limit.rlim_cur < limit.rlim_max ||
         ScopedDescriptor(sys(SYS_fcntl, target.executable, F_DUPFD, 0)).valid();
}

}  // namespace

long open_program(Replica& replica, int directory, const char* path, int flags,
                  ExecTarget& target) {
  const auto asked = run_hooks(stage::OpeningProgram{directory, path, flags}, replica);
  long error = open_exec_target(directory, path, flags, asked.substitute, target);
  if (failed(error)) return error;
  error = replica.leads() && !has_room_for_new_monitor(target)
              ? -EMFILE
              : run_hooks(stage::ProgramOpened{asked, target}, replica).error;
  if (failed(error)) target.close_files();
  return error;
}

template <>
long handle<"exec">(Call& call) {
  Replica& replica = call.replica;
  ExecTarget target;

  const long error = share_result(call, replica.leads() ? open_target(call, target) : 0);
  if (failed(error)) return error;
  release_robust_mutexes_of_process(replica);

  if (replica.leads()) return share_result(call, exec_in_leader(call, target));
  if (expect<frames::Result>(call).as<frames::Result>() != 0) return share_result(call, 0);
  const bool switches = switches_build(call);
  if (replica.is_crossbuild() || switches) {
    redirect_proc_path(call, path_index(call));
    if (failed(open_target(call, target)))
      cannot_follow(call, "the follower cannot run its program");
  }
  // The new monitor reads the result, and handlers that relay do not survive.
  interpose::block_all_signals();
  finish_ticket(replica);
  execute_monitor(call, target, switches);
  cannot_follow(call, "execve failed in the follower only");
}

}  // namespace variants

// execve runs the monitor again, which then loads the program: see startup.cc. The record of the
// call is begun here and, unless the call fails, ended there.
#include "variants/calls/exec.h"

#include <fcntl.h>
#include <linux/limits.h>

#include "interpose/program_memory.h"
#include "interpose/signals.h"
#include "variants/builds/own_files.h"
#include "variants/calls/futex.h"
#include "variants/calls/handlers.h"
#include "variants/calls/proc_files.h"
#include "variants/channel.h"
#include "variants/divergence.h"
#include "variants/domain.h"
#include "variants/exchange.h"
#include "variants/exec_state.h"
#include "variants/plugins/plugins.h"

namespace variants {
namespace {

using interpose::address_of;
using interpose::ExecTarget;
using interpose::Hidden;

// The index of the path. The arguments and the environment follow it.
std::size_t path_index(const Call& call) { return call.number == SYS_execveat ? 1 : 0; }

long open_target(const Call& call, ExecTarget& target, Label& label) {
  std::array<char, PATH_MAX> path;
  if (const long error = interpose::copy_string(path, call.real[path_index(call)]); failed(error))
    return error;
  const bool relative = call.number == SYS_execveat;
  const long result =
      open_program(call.replica, relative ? static_cast<int>(call.real[0]) : AT_FDCWD, path.data(),
                   relative ? call.integer(4) : 0, target, label);
  if (target.objection != interpose::Objection::kNone)
    notify(call.replica, notice_for(target.objection), target.name.view());
  if (!call.redirected_path.view().empty() &&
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

// Returns only if it fails.
long execute_monitor(Call& call, const ExecTarget& target, const Label& label) {
  constexpr std::size_t kMostOwnArguments = 1024;
  const Replica& replica = call.replica;
  const std::span scratch = replica.map_scratch();
  const std::span text(reinterpret_cast<char*>(scratch.data()), kRoomForExecState);
  const std::span words(reinterpret_cast<Address*>(text.data() + text.size()),
                        (scratch.size() - text.size()) / sizeof(Address));
  std::size_t count = 0;
  for (const Address given = call.arguments[path_index(call) + 1]; given != 0; ++count) {
    if (count + kMostOwnArguments + protocol::kLaunchArgumentCount + 1 == words.size())
      return -E2BIG;
    const std::optional<Address> word = interpose::load<Address>(given + count * sizeof(Address));
    if (!word) return -EFAULT;
    if (*word == 0) break;
    words[count] = *word;
  }
  const std::size_t saved =
      save_exec_state(replica, label, text, words.subspan(count, kMostOwnArguments));
  count += saved;
  const protocol::Launch::Encoded launch = make_launch(replica, target, saved).encode();
  words[count++] = address_of(target.name.c_str());
  words[count++] = address_of(target.script_words.c_str());
  words[count++] = address_of(launch.data());
  // The coordinator interrupts with SIGSEGV, which has no handler until the new monitor is running.
  const interpose::SignalSet interruption = interpose::set_of(SIGSEGV);
  sys(SYS_rt_sigprocmask, SIG_BLOCK, &interruption, nullptr, sizeof interruption);
  const long result = make_real_call(
      call, SYS_execveat,
      {static_cast<std::uint64_t>(replica.thread.process->hidden[Hidden::kImage]), address_of(""),
       address_of(words.data()), call.arguments[path_index(call) + 2], AT_EMPTY_PATH});
  sys(SYS_rt_sigprocmask, SIG_UNBLOCK, &interruption, nullptr, sizeof interruption);
  return result;
}

long exec_in_leader(Call& call, ExecTarget& target, const Label& label) {
  Replica& replica = call.replica;
  finish_plugins(replica);
  if (replica.records()) replica.producer().publish();
  // Threads that are about to be killed must not run, so with any the turn is kept until they are.
  if (replica.process->thread_count == 1) yield_turn(replica);
  const long result = execute_monitor(call, target, label);
  if (result == -EACCES) refuse_if_label_forbids_monitor();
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
         interpose::ScopedDescriptor(sys(SYS_fcntl, target.executable, F_DUPFD, 0)).valid();
}

}  // namespace

long open_program(const Replica& replica, int directory, const char* path, int flags,
                  ExecTarget& target, Label& label) {
  if (!replica.leads()) return open_own_target(directory, path, flags, target);
  check_filters_allow_loading(replica);
  long error = open_own_target(directory, path, flags, target);
  if (!failed(error) && !has_room_for_new_monitor(target)) error = -EMFILE;
  if (!failed(error)) error = try_exec(replica, directory, path, flags, label);
  if (failed(error)) target.close_files();
  return error;
}

long handle_exec(Call& call) {
  Replica& replica = call.replica;
  ExecTarget target;
  Label label{};
  const long error = share_result(call, replica.leads() ? open_target(call, target, label) : 0);
  if (failed(error)) return error;
  release_robust_mutexes_of_process(replica);

  if (replica.leads()) return share_result(call, exec_in_leader(call, target, label));
  if (body_of<long>(expect(call, Tag::kResult)) != 0) return share_result(call, 0);
  if (replica.loose()) {
    redirect_proc_path(call, path_index(call));
    if (failed(open_target(call, target, label)))
      cannot_follow(call, "the follower cannot run its program");
  }
  // The new monitor reads the result, and handlers that relay do not survive.
  interpose::block_all_signals();
  finish_ticket(replica);
  execute_monitor(call, target, label);
  cannot_follow(call, "execve failed in the follower only");
}

}  // namespace variants

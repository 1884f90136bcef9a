#include "mvx/process/launcher.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/close_range.h>
#include <sys/socket.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "mvx/base/shared_file.h"
#include "mvx/base/system.h"
#include "mvx/process/addressed_variables.h"
#include "variants/protocol/launch.h"

extern "C" const char mvx_monitor_start[], mvx_monitor_end[];

namespace mvx {
namespace {

// execvp hands an executable text file without a `#!` line to the shell.
bool is_plain_script(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored) || eaccess(path.c_str(), R_OK | X_OK) != 0)
    return false;
  std::string head(128, '\0');
  head.resize(std::ifstream(path).read(head.data(), std::ssize(head)).gcount());
  return !head.starts_with("#!") && head.substr(0, head.find('\n')).find('\0') == std::string::npos;
}

std::vector<const char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), &std::string::c_str);
  return pointers;
}

// Queues the reply to the first process's request for the arena, so that it need not wait for mvx
// to reach its event loop.
Descriptor answer_in_advance(const SharedArena& arena, unsigned variant) {
  auto [ours, theirs] = make_socket_pair();
  arena.send_parts(ours.get(), variant, variant == arena.run().leader);
  return std::move(theirs);
}

// For the child of a vfork.
void enter_recorded_origin(const Origin& origin) {
  // Only a follower of another build opens files, and it may work without this folder.
  [[maybe_unused]] const int entered = chdir(origin.folder.c_str());
  rlimit stack = limit_on(RLIMIT_STACK);
  stack.rlim_cur = std::min(origin.stack_limit, stack.rlim_max);
  setrlimit(RLIMIT_STACK, &stack);
  // Unlike 0, a limit of 1 also keeps the kernel from piping a core dump to a handler.
  const rlimit no_core{1, 1};
  setrlimit(RLIMIT_CORE, &no_core);
}

}  // namespace

const Descriptor& monitor_image() {
  static const Descriptor image =
      make_fixed_file("mvx-monitor", embedded(mvx_monitor_start, mvx_monitor_end));
  return image;
}

Launcher::Launcher(const StartupState& startup, const SharedArena& arena, const Quirks& quirks)
    : startup_(startup), arena_(arena), quirks_(quirks) {}

Program Launcher::prepare(const Build& build, const Origin& origin) const {
  Program program{build.path.empty() ? find_program(build.command.front()) : build.path,
                  build.command, origin.environment};
  if (is_plain_script(program.path)) {
    program.arguments.front() = std::exchange(program.path, "/bin/sh");
    program.arguments.insert(program.arguments.begin(), program.path);
  }
  std::vector<std::string>& environment = program.environment;
  if (arena_.has_followers() && !arena_.settings().trap_cpuid && !arena_.settings().is_replay) {
    for (const Quirk& quirk : quirks_with(quirks_, Mechanism::kHideRandomInstructions)) {
      for (const std::string& variable : quirk.names) {
        if (getenv(variable.substr(0, variable.find('=')).c_str()) == nullptr)
          environment.push_back(variable);
      }
    }
  }
  for (const std::string& variable : build.variables) {
    const std::string name = variable.substr(0, variable.find('=') + 1);
    const auto old = std::ranges::find_if(
        environment, [&](const std::string& other) { return other.starts_with(name); });
    (old != environment.end() ? *old : environment.emplace_back()) = variable;
  }
  return program;
}

pid_t Launcher::launch(unsigned variant, std::uint32_t slot, const Program& program,
                       const Origin& origin, const KillSwitch& kill_switch, int channel) const {
  const bool leads = variant == arena_.run().leader;
  const bool is_replayed = arena_.slot(variant, slot).is_replayed;
  const bool is_seeded = arena_.run().descents[variant].is_seeded;
  const Descriptor rings = is_replayed || is_seeded
                               ? Descriptor()
                               : arena_.rings().of_thread(slot, leads ? O_RDWR : O_RDONLY);
  const Descriptor replay_rings =
      is_replayed ? share_file(arena_.replay_rings(), O_RDONLY) : Descriptor();
  const Descriptor answer = answer_in_advance(arena_, variant);
  const std::array kept = {image_.get(), rings.get(), replay_rings.get(), answer.get(), channel};
  const protocol::Launch::Encoded launch =
      protocol::Launch{.blocked_signals = origin.blocked_signals,
                       .ignored_signals = origin.ignored_signals,
                       .geometry = arena_.geometry(),
                       .variant = variant,
                       .slot = slot,
                       .process_slot = slot,
                       .first_answer = answer.get(),
                       .image = image_.get(),
                       .rings = rings.get(),
                       .replay_rings = replay_rings.get(),
                       .channel = channel}
          .encode();

  std::vector<const char*> arguments = pointers_to(program.arguments);
  arguments.insert(arguments.end() - 1, {program.path.c_str(), "", launch.data()});
  std::vector<const char*> environment = pointers_to(program.environment);
  OwnAddress address({environment.data(), leads ? environment.size() : 0});

  volatile int error = 0;
  // NOLINTNEXTLINE(bugprone-unsafe-functions): posix_spawn could not tie the kill switch.
  const pid_t child = vfork();
  if (child == 0) {
    if (leads) {
      kill_switch.tie_to(getpid());
      startup_.restore_for_leader();
      address.fill_in();
    } else {
      // A follower has none of the program's descriptors, and no terminal unless it may come to
      // lead.
      arena_.settings().confined || arena_.settings().group == 0 ? setsid() : setpgid(0, 0);
      kill_switch.tie_to(-getpid());
      close_range(0, ~0U, CLOSE_RANGE_CLOEXEC);
      if (arena_.settings().is_replay) enter_recorded_origin(origin);
    }
    for (const int descriptor : kept) fcntl(descriptor, F_SETFD, 0);
    execveat(image_.get(), "", const_cast<char**>(arguments.data()),
             const_cast<char**>(environment.data()), AT_EMPTY_PATH);
    error = errno;
    _exit(kFailureStatus);
  }
  if (child < 0 || error != 0) throw_errno("cannot start the monitor", child < 0 ? errno : error);
  return child;
}

}  // namespace mvx

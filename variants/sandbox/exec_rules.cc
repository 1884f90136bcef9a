#include "variants/sandbox/exec_rules.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <optional>
#include <span>
#include <string_view>

#include "interpose/signals.h"
#include "interpose/spawn.h"
#include "variants/engine/call.h"
#include "variants/protocol/messages.h"
#include "variants/sandbox/filters.h"
#include "variants/sandbox/own_calls.h"
#include "variants/sandbox/refusal.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

using protocol::Protection;

// The helpers share this with the thread that waits for them. It needs the lock.
struct Trial {
  const Replica* caller;
  int directory;
  const char* path;
  int flags;
  std::span<std::byte> stack;
  bool has_verdict;
  long error;
  Label before;
  Label after;
};
constinit Trial trial{};
MVX_PER_THREAD PerThread<Label> next_labels;

// The security module whose labels have to be kept, if there is one.
std::optional<Protection> labelling_module() {
  const std::optional<Protection> module = settings().labelling_module;
  return module && !is_waived(*module) ? module : std::nullopt;
}

// The coordinator opens the file, since the program may have no /proc or may not read it.
Label label_of(const Replica& replica, long real_tid) {
  const ScopedDescriptor file(Answer(make_message(replica, Topic::kFetchLabel, real_tid)).take());
  Label label{};
  const long size = std::max(sys(SYS_pread64, file.get(), label.data(), label.size() - 1, 0), 0L);
  // AppArmor adds the profile's mode in brackets.
  const std::string_view text(label.data(), size);
  label[std::min({text.size(), text.find('\n'), text.rfind(" (")})] = '\0';
  return label;
}

bool are_equal(const Label& one, const Label& other) {
  return std::string_view(one.data()) == other.data();
}

void execute_without_memory() {
  const rlimit none{};
  const rlimit no_core{1, 1};  // This one limit also keeps a core from being piped to a handler.
  if (failed(interpose::set_own_limit(RLIMIT_CORE, no_core)))
    interpose::set_own_limit(RLIMIT_CORE, none);
  if (!failed(interpose::set_own_limit(RLIMIT_AS, none))) {
    const char* const arguments[] = {"", nullptr};
    trial.has_verdict = true;
    trial.error = sys(SYS_execveat, trial.directory, trial.path, arguments, nullptr, trial.flags);
  }
  sys(SYS_exit, 0);
}

// A process that has executed always sends SIGCHLD, so its parent must not be the program.
void watch_trial() {
  const interpose::SignalAction by_default{};
  sys(SYS_rt_sigaction, SIGCHLD, &by_default, nullptr, sizeof(interpose::SignalSet));
  const long child =
      interpose::spawn_helper(CLONE_VFORK | SIGCHLD, trial.stack, execute_without_memory);
  siginfo_t end{};
  if (!failed(child) && sys(SYS_waitid, P_PID, child, &end, WEXITED | WNOWAIT, nullptr) == 0) {
    if (labelling_module()) {
      trial.before = label_of(*trial.caller, trial.caller->thread.real_tid);
      trial.after = label_of(*trial.caller, child);
      trial.has_verdict &= trial.after[0] != '\0';
    }
    sys(SYS_wait4, child, nullptr, 0, nullptr);
  }
  sys(SYS_exit, 0);
}

bool write_label(const Label& label) {
  const bool is_apparmor = labelling_module() == Protection::kAppArmor;
  Text<sizeof label + 16> request;
  request << (is_apparmor ? "changeprofile " : "") << label.data();
  const ScopedDescriptor file(
      sys(SYS_openat, AT_FDCWD, "/proc/thread-self/attr/current", O_WRONLY | O_CLOEXEC));
  return !failed(sys(SYS_write, file.get(), request.c_str(), request.view().size()));
}

}  // namespace

Label& next_label(const Replica& replica) { return next_labels.of(replica); }

void check_filters_allow_loading(const Replica& replica) {
  const auto forbidden = forbidden_by(sandbox_of(replica).installed, forbidden_for_loading);
  if (!forbidden) return;
  Text<128> reason;
  reason << "its seccomp filter forbids the " << syscalls::find_syscall(*forbidden).name
         << " with which mvx loads a program";
  refuse(Protection::kSeccomp, reason.view());
}

long try_exec(const Replica& replica, int directory, const char* path, int flags) {
  Label& label = next_label(replica) = {};
  const bool asks_landlock = sandbox_of(replica).has_landlock &&
                             !is_waived(Protection::kLandlock) &&
                             !interpose::can_ask_kernel_about_exec();
  if (!labelling_module() && !asks_landlock) return 0;

  constexpr std::size_t kStackSize = 64 * kKiB;
  const Locked locked(replica);
  const std::span stacks = replica.map_scratch();
  trial = {&replica, directory, path, flags, stacks.first(kStackSize), false, 0, {}, {}};
  const interpose::SignalSet mask = interpose::block_all_signals();
  const long helper =
      interpose::spawn_helper(CLONE_VFORK, stacks.subspan(kStackSize, kStackSize), watch_trial);
  if (!failed(helper)) sys(SYS_wait4, helper, nullptr, __WCLONE, nullptr);
  interpose::apply_real_mask(mask);
  replica.drop_scratch();

  // Only a denial counts, since the lack of memory may give other errors.
  if (trial.has_verdict && trial.error == -EACCES) return -EACCES;
  if (!trial.has_verdict || trial.error != 0) {
    refuse(labelling_module().value_or(Protection::kLandlock),
           "it cannot start the helper that finds out what the kernel would do at execve");
  }
  if (!are_equal(trial.before, trial.after)) label = trial.after;
  return 0;
}

void refuse_if_label_forbids_monitor() {
  if (const std::optional<Protection> module = labelling_module())
    refuse(*module, "its security policy does not let it execute mvx's monitor");
}

void take_label(const Replica& replica) {
  const Label& label = next_label(replica);
  // Executing the monitor may have had the same effect.
  if (label[0] == '\0' || are_equal(label, label_of(replica, replica.thread.real_tid)) ||
      write_label(label))
    return;
  Text<128> reason;
  refuse(*labelling_module(), (reason << "it cannot change to " << label.data()).view());
}

void mention_file_capabilities(const Replica& replica, const interpose::ExecTarget& target) {
  const int executable = replica.hidden()[Hidden::kExecutable];
  vfs_ns_cap_data wanted{};
  if (failed(sys(SYS_fgetxattr, executable, "security.capability", &wanted, sizeof wanted))) return;
  // On a nosuid mount the kernel would not have granted the capabilities either.
  struct statfs file_system{};
  sys(SYS_fstatfs, executable, &file_system);
  if ((file_system.f_flags & ST_NOSUID) != 0) return;
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> own{};
  sys(SYS_capget, &header, own.data());
  if ((wanted.data[0].permitted & ~own[0].permitted) != 0 ||
      (wanted.data[1].permitted & ~own[1].permitted) != 0)
    notify(replica, protocol::Notice::kFileCapabilities, target.name.view());
}

}  // namespace variants

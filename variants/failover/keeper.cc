#include "variants/failover/keeper.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <span>
#include <string_view>
#include <utility>

#include "interpose/signals.h"
#include "interpose/spawn.h"
#include "interpose/text.h"
#include "variants/crossbuild/matching.h"
#include "variants/descriptors/table.h"
#include "variants/failover/read_marker.h"
#include "variants/protocol/messages.h"
#include "variants/sandbox/filters.h"
#include "variants/sandbox/own_calls.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

using protocol::PassedDescriptor;
using Kind = PassedDescriptor::Kind;

alignas(16) constinit std::array<std::byte, 32 * kKiB> keeper_stack{};

struct Keeper {
  pid_t pid = 0;
  std::atomic<std::uint64_t> ticks = 0;  // That its process has run for since it has had one.
  std::atomic<bool> is_shed = false;
  bool has_silent_siblings = false;
};
MVX_PER_THREAD PerThread<Keeper> keepers;

Keeper& keeper_of(const Replica& replica) { return keepers.of(*replica.process->first); }

class BatchSender {
 public:
  explicit BatchSender(const Replica& owner)
      : owner_(owner), message_(make_message(owner, Topic::kDescriptorBatch)) {}

  void add(PassedDescriptor passed, int descriptor) {
    message_.batch[count_] = passed;
    descriptors_[count_++] = descriptor;
    if (count_ == descriptors_.size()) flush();
  }

  // For one that the keeper has opened, and that must be gone before it looks at more numbers.
  void add_own(PassedDescriptor passed, const ScopedDescriptor& descriptor) {
    if (!descriptor.valid()) return;
    add(passed, descriptor.get());
    flush();
  }

  void flush() {
    if (count_ != 0) is_whole_ &= send_all(owner_, message_, std::span(descriptors_).first(count_));
    count_ = 0;
  }

  void finish(const protocol::ProcessSettings& process_settings, bool knows_locks) {
    flush();
    message_.index = knows_locks ? 0 : 1;
    message_.process_settings = process_settings;
    message_.error = is_whole_ ? 0 : EMFILE;
    send(owner_, message_);
  }

 private:
  const Replica& owner_;
  Message message_;
  std::array<int, protocol::kDescriptorsPerBatch> descriptors_{};
  std::size_t count_ = 0;
  bool is_whole_ = true;
};

// Only a task that has the table of descriptors is shown the locks that it owns. Returns false if
// it has no /proc.
bool add_locks(BatchSender& sender, int descriptor) {
  Text<48> path;
  const ScopedDescriptor list(sys(SYS_openat, AT_FDCWD,
                                  (path << "/proc/self/fdinfo/" << descriptor).c_str(),
                                  O_RDONLY | O_CLOEXEC));
  std::array<char, 1024> text;
  const long size = std::max(sys(SYS_pread64, list.get(), text.data(), text.size(), 0), 0L);
  if (std::string_view(text.data(), size).find("POSIX") != std::string_view::npos)
    sender.add_own({descriptor, Kind::kLockList}, list);
  return list.valid();
}

void hand_over(const Replica& owner, int limit, protocol::ProcessSettings process_settings) {
  const interpose::HiddenDescriptors& hidden = owner.hidden();
  BatchSender sender(owner);
  bool knows_locks = true;
  for (int number = 0; number < limit; ++number) {
    const long flags = hidden.contains(number) ? -EBADF : sys(SYS_fcntl, number, F_GETFD);
    if (failed(flags)) continue;
    const Descriptor::State state = descriptor_at(owner, number).state;
    const bool is_reserved =
        state == Descriptor::State::kReserved || state == Descriptor::State::kPrivate;
    sender.add({number, is_reserved ? Kind::kReserved : Kind::kDescriptor, flags == FD_CLOEXEC},
               number);
    struct stat status{};
    if (!is_reserved && !failed(sys(SYS_fstat, number, &status)) && S_ISREG(status.st_mode))
      knows_locks &= add_locks(sender, number);
  }
  sender.add({0, Kind::kExecutable}, hidden[Hidden::kExecutable]);
  // Unlike ".", the link needs no permission to search the folder.
  const long folder = sys(SYS_openat, AT_FDCWD, "/proc/self/cwd", O_PATH | O_CLOEXEC);
  sender.add_own({0, Kind::kFolder},
                 ScopedDescriptor(
                     failed(folder) ? sys(SYS_openat, AT_FDCWD, ".", O_PATH | O_CLOEXEC) : folder));
  process_settings.umask = sys(SYS_umask, 0);
  sys(SYS_umask, process_settings.umask);
  inspect_read_markers();
  sender.finish(process_settings, knows_locks);
}

protocol::ProcessSettings read_limits() {
  protocol::ProcessSettings process_settings{};
  for (int i = 0; i < RLIM_NLIMITS; ++i) sys(SYS_getrlimit, i, &process_settings.limits[i]);
  return process_settings;
}

struct KeeperStart {
  const Replica* owner;
  std::uint32_t orders;
};
constinit KeeperStart keeper_start{};

void keep() {
  const Replica& owner = *keeper_start.owner;
  sys(SYS_prctl, PR_SET_NAME, "mvx-keeper");
  protocol::ProcessSettings process_settings = read_limits();
  const rlimit widest{process_settings.limits[RLIMIT_NOFILE].rlim_max,
                      process_settings.limits[RLIMIT_NOFILE].rlim_max};
  interpose::set_own_limit(RLIMIT_NOFILE, widest);

  const protocol::RingSlot& process = the_variant.arena().ring(owner.process->slot);
  for (std::uint32_t done = keeper_start.orders;;) {
    ringbuf::futex_wait(&process.keeper_orders, done, kSecond);
    const std::uint32_t orders = process.keeper_orders;
    if (std::exchange(done, orders) != orders) {
      sys(SYS_getrlimit, RLIMIT_NPROC, &process_settings.limits[RLIMIT_NPROC]);
      hand_over(owner, process.descriptor_limit, process_settings);
    }
    // The coordinator kills it, unless mvx has died before it heard of it.
    pollfd channel{owner.hidden()[Hidden::kChannel], 0, 0};
    if (sys(SYS_poll, &channel, 1, 0) == 1 && (channel.revents & POLLHUP) != 0) sys(SYS_exit, 0);
  }
}

// Returns whether there was one.
bool kill_keeper(const Replica& replica) {
  const pid_t keeper = std::exchange(keeper_of(replica).pid, 0);
  if (keeper == 0) return false;
  sys(SYS_kill, keeper, SIGKILL);
  while (sys(SYS_wait4, keeper, nullptr, __WCLONE, nullptr) == -EINTR) {
  }
  return true;
}

}  // namespace

void start_keeper(const Replica& replica) {
  if (!settings().failover || !replica.records() || replica.thread.process->borrows_memory) return;
  // It would take one of the program's pids, perhaps the first. Such a run is not promoted anyway.
  if (replica.process_slot().has_pid_namespace) return;
  const Locked locked(replica);
  keeper_of(replica).is_shed = false;
  // It shares the program's memory, so it must be under the program's filters too.
  if (keeper_of(replica).pid != 0 ||
      forbidden_by(sandbox_of(replica).filters, forbidden_for_handover))
    return;
  // The keeper sends its messages as the first thread, whose state lasts as long as the process.
  keeper_start = {replica.process->first, replica.process_slot().keeper_orders};
  const interpose::SignalSet mask = interpose::block_all_signals();
  const long keeper = interpose::spawn_helper(CLONE_FILES | CLONE_FS, keeper_stack, keep);
  interpose::apply_real_mask(mask);
  if (failed(keeper)) return;
  send(replica,
       make_message(replica, Topic::kKeeper, keeper_of(replica).pid = static_cast<pid_t>(keeper)));
}

void end_keeper(const Replica& replica) {
  if (!settings().failover) return;
  const Locked locked(replica);
  keeper_of(replica).is_shed = false;
  kill_keeper(replica);
}

void limit_keeper(const Replica& replica) {
  rlimit limit{};
  sys(SYS_getrlimit, RLIMIT_NPROC, &limit);
  const Locked locked(replica);
  const pid_t keeper = keeper_of(replica).pid;
  if (keeper != 0 && failed(sys(SYS_prlimit64, keeper, RLIMIT_NPROC, &limit, nullptr)))
    kill_keeper(replica);
}

void hand_over_without_keeper(const Replica& replica) {
  if (replica.process_slot().acts_as_keeper)
    hand_over(replica, replica.process_slot().descriptor_limit, read_limits());
}

void shed_keeper_if_spare(const Replica& replica) {
  constexpr std::uint64_t kTicksToBeBusy = 4;
  if (keeper_of(replica).pid == 0 || the_variant.arena().has_live_followers() ||
      ++keeper_of(replica).ticks < kTicksToBeBusy || sys(SYS_getppid) == settings().coordinator)
    return;
  const Locked locked(replica);
  if (kill_keeper(replica)) keeper_of(replica).is_shed = true;
}

void regain_keeper_if_needed(const Replica& replica) {
  if (unlikely(keeper_of(replica).is_shed) && the_variant.arena().has_live_followers())
    out_of_line<start_keeper>(replica);
}

void note_silent_child(const Replica& replica) { keeper_of(replica).has_silent_siblings = true; }

bool has_silent_children(const Replica& replica) { return keeper_of(replica).has_silent_siblings; }

}  // namespace variants

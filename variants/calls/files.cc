// The calls that open, read and truncate files.
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>

#include "variants/calls/frequent.h"
#include "variants/engine/pipeline.h"
#include "variants/memory/mirrors.h"
#include "variants/proc/own_memory.h"
#include "variants/proc/proc_files.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

// Asks the coordinator to end the guard of a file that nobody runs any more, in case it has not
// noticed that yet.
void end_guard_of(Replica& replica, std::uint64_t inode) {
  const auto is_it = [inode](const std::atomic<std::uint64_t>& guarded) {
    return guarded == inode;
  };
  if (inode == 0 || std::ranges::none_of(the_variant.run().guarded_inodes, is_it)) return;
  Message message = make_message(replica, Topic::kUnguard);
  message.offset = inode;
  ask(replica, message);
}

// The kernel lets nobody write to a file that is being executed, but what it executes is the
// monitor. Returns 0 or that error.
long check_not_running(Replica& replica, int directory, Address path, int flags) {
  struct stat status{};
  if (failed(sys(SYS_newfstatat, directory, path, &status, flags)) || !S_ISREG(status.st_mode))
    return 0;
  if (!is_being_executed({status.st_dev, status.st_ino})) {
    end_guard_of(replica, status.st_ino);
    return 0;
  }
  const long error = sys(SYS_faccessat2, directory, path, W_OK, AT_EACCESS);
  return failed(error) ? error : -ETXTBSY;
}

long open_unless_running(Call& call, int flags) {
  constexpr int kExclusive = O_CREAT | O_EXCL;
  const bool writes =
      (flags & O_ACCMODE) == O_WRONLY || (flags & O_ACCMODE) == O_RDWR || (flags & O_TRUNC) != 0;
  if (call.follows() || !writes || (flags & O_PATH) != 0 || (flags & kExclusive) == kExclusive)
    return perform(call);
  const int path = *call.description.paths;
  const long error =
      check_not_running(call.replica, path == 0 ? AT_FDCWD : static_cast<int>(call.real[0]),
                        call.real[path], (flags & O_NOFOLLOW) != 0 ? AT_SYMLINK_NOFOLLOW : 0);
  return failed(error) ? error : perform(call);
}

}  // namespace

void take_signals(const Call& call, std::size_t size) {
  if (!call.description.arguments[1].is(syscalls::Kind::kOutResult)) return;
  for (Address at = call.arguments[1]; at < call.arguments[1] + size;
       at += sizeof(signalfd_siginfo)) {
    const auto record = load<signalfd_siginfo>(at).value_or(signalfd_siginfo{});
    run_hooks(stage::SignalAccepted{static_cast<int>(record.ssi_signo)}, call.replica);
    if (call.follows() && carries_cookie(record.ssi_code))
      make_cookie_own(at + offsetof(signalfd_siginfo, ssi_ptr));
  }
}

long open_file(Call& call, int flags) {
  const OwnFile own =
      call.alone() && !is_isolated ? OwnFile::kNone : find_own_file(call.replica, call.path());
  if (own == OwnFile::kMemory) return open_own_memory(call, flags);
  const long result = conclude(call, open_unless_running(call, flags));
  if (result < 0 || call.alone()) return result;
  if ((flags & O_TRUNC) != 0) change_mirror(call, static_cast<int>(result), 0);
  if (own != OwnFile::kNone && own != OwnFile::kExecutable && (flags & O_PATH) == 0)
    open_own_copy(call, own, static_cast<int>(result), flags);
  return result;
}

template <>
long handle<"creat">(Call& call) {
  return open_file(call, O_CREAT | O_WRONLY | O_TRUNC);
}

template <>
long handle<"openat2">(Call& call) {
  return open_file(call,
                   static_cast<int>(load<open_how>(call.arguments[2]).value_or(open_how{}).flags));
}

template <>
long handle<"truncate">(Call& call) {
  const long error = call.leads() ? check_not_running(call.replica, AT_FDCWD, call.real[0], 0) : 0;
  const long result = conclude(call, failed(error) ? error : perform(call));
  if (result == 0) resize_mirror(call, call.arguments[0]);
  return result;
}

}  // namespace variants

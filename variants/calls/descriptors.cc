// The calls that keep the descriptor table up to date, or that depend on it.
#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "interpose/program_memory.h"
#include "variants/arguments.h"
#include "variants/calls/handlers.h"
#include "variants/calls/proc_files.h"
#include "variants/channel.h"
#include "variants/descriptor_table.h"
#include "variants/failover/notifications.h"
#include "variants/failover/pids.h"
#include "variants/failover/pids_in_proc.h"
#include "variants/mirrors.h"
#include "variants/own_pipes.h"
#include "variants/pointers.h"
#include "variants/transcript.h"

namespace variants {
namespace {

using interpose::load;
using Kind = DescriptorInfo::Kind;

int open_flags(const Call& call) {
  switch (call.number) {
    case SYS_open:
      return call.integer(1);
    case SYS_openat:
      return call.integer(2);
    case SYS_openat2:
      return static_cast<int>(load<open_how>(call.arguments[2]).value_or(open_how{}).flags);
    default:
      return O_CREAT | O_WRONLY | O_TRUNC;
  }
}

void describe_new(const Call& call, int descriptor, const DescriptorInfo& description) {
  if (DescriptorInfo* info = info_of(call.replica, descriptor)) *info = description;
}

void take_signals(const Call& call, std::size_t size) {
  for (Address at = call.arguments[1]; at < call.arguments[1] + size;
       at += sizeof(signalfd_siginfo)) {
    const auto record = load<signalfd_siginfo>(at).value_or(signalfd_siginfo{});
    note_signal_taken(call.replica, static_cast<int>(record.ssi_signo));
    if (call.replica.follows() && carries_cookie(record.ssi_code))
      make_cookie_own(at + offsetof(signalfd_siginfo, ssi_ptr));
  }
}

// The coordinator may not have noticed yet that nobody runs the file any more.
void end_guard_of(Replica& replica, std::uint64_t inode) {
  const auto is_it = [inode](const std::atomic<std::uint64_t>& guarded) {
    return guarded == inode;
  };
  if (inode == 0 || std::ranges::none_of(the_variant.run().guarded_inodes, is_it)) return;
  protocol::Message message = make_message(replica, protocol::Topic::kUnguard);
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
  if (call.replica.follows() || !writes || (flags & O_PATH) != 0 ||
      (flags & kExclusive) == kExclusive)
    return perform(call);
  const int path = *call.description.paths;
  const long error =
      check_not_running(call.replica, path == 0 ? AT_FDCWD : static_cast<int>(call.real[0]),
                        call.real[path], (flags & O_NOFOLLOW) != 0 ? AT_SYMLINK_NOFOLLOW : 0);
  return failed(error) ? error : perform(call);
}

}  // namespace

[[gnu::flatten]] long handle_open(Call& call) {
  const bool relative = call.number == SYS_openat || call.number == SYS_openat2;
  const int flags = open_flags(call);
  const OwnFile own = call.replica.alone()
                          ? OwnFile::kNone
                          : find_own_file(call.replica, call.arguments[relative ? 1 : 0]);
  // Through that, every variant would reach the leader's memory.
  if (seldom(own == OwnFile::kMemory)) return share_result(call, -EACCES);
  const long result = conclude(call, open_unless_running(call, flags));
  if (result >= 0 && seldom(the_variant.run().failover) &&
      has_pids_inside(call.arguments[relative ? 1 : 0]))
    describe_new(call, static_cast<int>(result), {.kind = Kind::kWithPids, .identity = {}});
  if (result < 0 || call.replica.alone()) return result;
  if (seldom((flags & O_CREAT) != 0) &&
      apart<holds_stale_pointers>(call.arguments[relative ? 1 : 0])) {
    describe_new(call, static_cast<int>(result), {.kind = Kind::kStalePointers, .identity = {}});
  }
  if (seldom((flags & O_TRUNC) != 0)) change_mirror(call, static_cast<int>(result), 0);
  if (seldom(own != OwnFile::kNone) && own != OwnFile::kExecutable && (flags & O_PATH) == 0)
    apart<open_own_copy>(call, own, static_cast<int>(result), flags);
  return result;
}

long handle_truncate(Call& call) {
  const long error =
      call.replica.leads() ? check_not_running(call.replica, AT_FDCWD, call.real[0], 0) : 0;
  const long result = conclude(call, failed(error) ? error : perform(call));
  if (result == 0) resize_mirror(call, call.arguments[0]);
  return result;
}

[[gnu::flatten]] long handle_read(Call& call) {
  const DescriptorInfo* kept = info_of(call.replica, call.integer(0));
  const DescriptorInfo info = kept != nullptr ? *kept : DescriptorInfo{};
  if (seldom(info.kind == Kind::kOwnCopy)) return apart<read_own_copy>(call, info.other);
  if (seldom(info.kind == Kind::kWithPids) && pids_are_aliased() && call.replica.leads())
    return conclude(call, apart<read_with_known_pids>(call));
  const long result = run_once(call);
  if (seldom(info.kind == Kind::kSignals) && call.number == SYS_read && result > 0)
    apart<take_signals>(call, result);
  return result;
}

[[gnu::flatten]] long handle_close(Call& call) {
  const long result = run_once(call);
  if (result != interpose::kNotStarted)
    forget_descriptors(call.replica, call.amount(0), call.amount(0));
  return result;
}

long handle_close_range(Call& call) {
  const unsigned first = call.amount(0);
  const unsigned last = call.amount(1);
  const Locked locked(call.replica);
  const long result = share_result(
      call, call.replica.leads()
                ? call.thread().process->hidden.close_range(first, last, call.amount(2))
                : 0);
  if (result == 0 && (call.integer(2) & CLOSE_RANGE_CLOEXEC) == 0)
    forget_descriptors(call.replica, first, last);
  return result;
}

long handle_close_on_exec(Call& call) {
  const long result = run_once(call);
  if (result != 0) return result;
  note_close_on_exec(
      call.replica, call.integer(0),
      call.number == SYS_ioctl ? call.amount(1) == FIOCLEX : (call.integer(2) & FD_CLOEXEC) != 0);
  return result;
}

long handle_dup(Call& call) {
  if (call.number == SYS_fcntl) make_room_for(call.replica, call.integer(2));
  const long result = run_once(call);
  if (result < 0) return result;
  copy_descriptor_info(call.replica, call.integer(0), static_cast<int>(result));
  note_close_on_exec(call.replica, static_cast<int>(result),
                     call.number == SYS_fcntl && call.integer(1) == F_DUPFD_CLOEXEC);
  return result;
}

long handle_dup_onto(Call& call) {
  const int target = call.integer(1);
  long result = 0;
  if (call.replica.leads()) {
    const Locked locked(call.replica);
    interpose::HiddenDescriptors& hidden = call.thread().process->hidden;
    const bool is_taken = hidden.contains(target);
    result = is_taken && !hidden.vacate(target) ? -EMFILE : perform(call);
    if (is_taken) publish_executable(call.replica);
  }
  result = conclude(call, result);
  if (result < 0 || target == call.integer(0)) return result;
  copy_descriptor_info(call.replica, call.integer(0), target);
  note_close_on_exec(call.replica, target,
                     call.number == SYS_dup3 && (call.integer(2) & O_CLOEXEC) != 0);
  return result;
}

long handle_pair(Call& call, std::size_t index) {
  const long result = run_once(call);
  const auto ends = load<std::array<int, 2>>(call.arguments[index]);
  if (result != 0 || !ends) return result;
  make_room_for(call.replica, ends->back());
  // SOCK_CLOEXEC has the same value, and is in the same argument.
  const bool close_on_exec = call.number != SYS_pipe && (call.integer(1) & O_CLOEXEC) != 0;
  const DescriptorInfo::Pipe pipe{.id = new_pipe_id(), .close_on_exec = close_on_exec};
  describe_new(call, ends->front(), {Kind::kPipe, ends->back(), {}, pipe});
  describe_new(call, ends->back(), {Kind::kPipe, ends->front(), {}, pipe});
  return result;
}

long handle_signalfd(Call& call) {
  const long result = run_once(call);
  if (result >= 0)
    describe_new(call, static_cast<int>(result), {.kind = Kind::kSignals, .identity = {}});
  return result;
}

// A follower never sees data that the kernel moves from file to file, so could not put it in a
// mirror. The error makes programs fall back on read and write.
[[gnu::flatten]] long handle_transfer(Call& call, std::size_t target_index, long error) {
  if (call.number == SYS_copy_file_range && the_variant.run().mixed) return conclude(call, error);
  const int target = call.integer(target_index);
  const bool must_be_seen = is_mirrored(call.replica, target) ||
                            (call.number == SYS_splice && is_transcribed(call.replica, target));
  return conclude(call, seldom(must_be_seen) ? error : perform(call));
}

}  // namespace variants

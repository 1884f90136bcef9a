#include "variants/crossbuild/private_calls.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "variants/crossbuild/call_classes.h"
#include "variants/crossbuild/sanitizer.h"
#include "variants/descriptors/table.h"
#include "variants/engine/pipeline.h"
#include "variants/memory/backing.h"
#include "variants/memory/new_code.h"
#include "variants/report/modules.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

using State = Descriptor::State;

constexpr unsigned kMemoryDevices = 1;  // /dev/null, zero, urandom and the like.

// Runs a call in this process, as a leader without followers would.
long run_here(Call& call) {
  call.replica.set_role(Role::kAlone);
  // These marks came from a record that the search has passed over, and are not about this call.
  call.leaders_detail &= ~(protocol::kInjected | protocol::kForbidden);
  announce(call);
  const long result = dispatch(call);
  call.replica.set_role(Role::kFollower);
  return result;
}

// Opening a FIFO or another device does something, and reading it takes from others.
long open_to_read(Call& call) {
  if (const std::optional<long> copy = open_environment(call))
    return make_private(call.replica, *copy);
  struct stat status{};
  const bool exists = !failed(sys(SYS_newfstatat, call.real[0], call.real[1], &status, 0));
  const bool is_memory = S_ISCHR(status.st_mode) && status.st_rdev >> 8 == kMemoryDevices;
  if (exists && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) && !is_memory) return -EACCES;
  const long result = make_private(call.replica, run_here(call));
  if (!failed(result)) descriptor_at(call.replica, static_cast<int>(result)).read_only = true;
  return result;
}

long map_file(Call& call) {
  const long address = run_here(call);
  if (!failed(address) && (call.integer(2) & PROT_EXEC) != 0) {
    if ((call.integer(3) & MAP_ANONYMOUS) == 0)
      note_module(call.replica, identify_module(call, static_cast<int>(call.real[4])), address,
                  {call.arguments[5], call.arguments[5] + align_up(call.arguments[1])});
    const bool can_change =
        (call.integer(2) & PROT_WRITE) != 0 || (call.integer(3) & MAP_ANONYMOUS) != 0;
    prepare_mapped_code(call.replica,
                        can_change ? Backing::kUnknownFile
                                   : look_up_file(call.replica, static_cast<int>(call.real[4])),
                        address,
                        {call.arguments[5], call.arguments[5] + align_up(call.arguments[1])});
  }
  return address;
}

long reopen_regular_file(const ScopedDescriptor& path) {
  struct stat status{};
  if (failed(sys(SYS_fstat, path.get(), &status)) || !S_ISREG(status.st_mode)) return -EACCES;
  Text<32> link;
  return sys(SYS_open, (link << "/proc/self/fd/" << path.get()).c_str(), O_RDONLY | O_CLOEXEC);
}

// The leader's descriptor is out of reach, but its file can be opened again.
std::optional<long> probe_through_path(Call& call, int index, const Descriptor& file) {
  const ScopedDescriptor again(sys(SYS_open, file.name.data(), O_PATH | O_CLOEXEC));
  if (!again.valid()) return std::nullopt;
  const ScopedDescriptor readable(reopen_regular_file(again));
  call.real[index] = readable.valid() ? readable.get() : again.get();
  if (call.description.does(Action::kSeek)) sys(SYS_lseek, call.real[index], file.offset, SEEK_SET);
  if (call.description.does(Action::kOpen)) return open_to_read(call);
  return call.description.does(Action::kMap) ? map_file(call) : run_here(call);
}

std::optional<long> probe_shared(Call& call, int index) {
  const int descriptor = call.integer(index);
  const Descriptor& shared = descriptor_at(call.replica, descriptor);
  if (shared.state != State::kShared) return -EBADF;
  const bool has_path = !shared.is_peer && shared.name[0] != '\0';
  switch (call.description.action) {
    case Action::kQueryTerminal:
      return -ENOTTY;
    case Action::kControl:
      return call.integer(1) == F_GETFD || shared.read_only ? 0 : O_RDWR;
    case Action::kSeek:
      return shared.read_only ? probe_through_path(call, index, shared) : -ESPIPE;
    case Action::kStat:
      if (!has_path && load<char>(call.arguments[1]).value_or('\0') == '\0') {
        struct stat status{};
        status.st_mode = (shared.is_peer ? S_IFSOCK : S_IFIFO) | S_IRUSR | S_IWUSR;
        status.st_blksize = kPageSize;
        if (descriptor <= 2) status = settings().standard_streams[descriptor];
        return store(call.arguments[2], status) ? 0 : -EFAULT;
      }
      [[fallthrough]];
    default:
      return has_path ? probe_through_path(call, index, shared) : std::nullopt;
  }
}

}  // namespace

long run_own(Call& call) {
  if (is_on_private_descriptor(call)) return run_on_private_descriptor(call);
  if (call.description.does(Action::kOpen)) return open_to_read(call);
  if (call.description.does(Action::kMap)) return map_file(call);
  return call.description.does(Action::kCopyRange) ? -call.description.fallback.value
                                                   : run_here(call);
}

bool is_on_private_descriptor(const Call& call) {
  bool has_private = false;
  bool has_other = false;
  for (const int i : call.description.descriptors) {
    const bool is_private = call.integer(i) >= 0 &&
                            descriptor_at(call.replica, call.integer(i)).state == State::kPrivate;
    (is_private ? has_private : has_other) = true;
  }
  if (!has_private || call.description.does(Action::kWatch)) return has_private;
  if (call.description.does(Action::kMap)) return (call.integer(3) & MAP_ANONYMOUS) == 0;
  if (call.description.does(Action::kDuplicateOnto)) return false;
  return !has_other &&
         (!call.description.has(syscalls::kSensitive) ||
          call.description.has(syscalls::kWritesFile) || class_of(call) != CallClass::kStrict);
}

long run_on_private_descriptor(Call& call) {
  if (call.description.does(Action::kClose)) {
    release(call.replica, call.integer(0));
    return 0;
  }
  // The leader's events are the only ones that come, so the watch is for after a promotion.
  if (call.description.does(Action::kWatch)) {
    note_descriptors(call, 0);
    if (descriptor_at(call.replica, call.integer(0)).state != State::kPrivate) return 0;
  }
  if (call.description.does(Action::kLockFile)) return 0;  // Other processes would notice a lock.
  if (call.description.does(Action::kOpen)) return open_to_read(call);
  if (call.description.does(Action::kMap)) return map_file(call);
  if (!call.description.does(Action::kDuplicate)) return run_here(call);
  call.real[2] = 0;
  const long copy = make_private_object(call);
  if (!failed(copy))
    descriptor_at(call.replica, static_cast<int>(copy)) =
        descriptor_at(call.replica, call.integer(0));
  return copy;
}

std::optional<long> probe_privately(Call& call) {
  using enum syscalls::Returns;
  const syscalls::Returns id = call.description.returns;
  if (id == kOwnPid) return static_cast<long>(call.replica.process->pid);
  if (id == kOwnTid) return static_cast<long>(call.replica.tid);
  for (const int i : call.description.descriptors) {
    const bool is_unused =
        call.description.paths.bits != 0 && load<char>(call.arguments[i + 1]) == '/';
    if (call.integer(i) >= 0 && !is_unused) return probe_shared(call, i);
  }
  if (call.description.does(Action::kOpen)) return open_to_read(call);
  // The kernel knows this process by another pid, and in another group.
  if (id != kNoId) {
    const pid_t leaders =
        the_variant.arena().slot(the_variant.run().leader, call.replica.process->slot).real_pid;
    if (id == kParentPid) return static_cast<long>(call.replica.process->parent);
    const long result = sys(id == kSessionId ? SYS_getsid : SYS_getpgid, leaders);
    return leaders != 0 && !failed(result) ? std::optional(result) : std::nullopt;
  }
  for (const int i : call.description.pids) call.real[i] = 0;
  return run_here(call);
}

long open_stand_in(Call& call, bool copies) {
  const int flags = call.integer(2);
  const ScopedDescriptor real(sys(SYS_openat, call.real[0], call.real[1], O_PATH | O_CLOEXEC));
  if (copies && !real.valid() && (flags & O_CREAT) == 0) return real.get();
  Message request = make_message(call.replica, Topic::kFetchPrivateCopy);
  const bool is_kept = copies && !failed(interpose::copy_string(request.text, call.arguments[1]));
  const long file = make_private(
      call.replica, is_kept ? fetch(request) : sys(SYS_memfd_create, "mvx-private", 0));
  if (failed(file)) return file;
  descriptor_at(call.replica, static_cast<int>(file)).is_stand_in = true;

  const bool is_fresh = !is_kept || sys(SYS_lseek, file, 0, SEEK_CUR) != 0;
  sys(SYS_lseek, file, 0, SEEK_SET);
  if ((flags & O_TRUNC) != 0) {
    sys(SYS_ftruncate, file, 0);
  } else if (copies && is_fresh) {
    const ScopedDescriptor source(reopen_regular_file(real));
    while (sys(SYS_sendfile, file, source.get(), nullptr, interpose::kGiB) > 0) {
    }
    sys(SYS_lseek, file, 0, SEEK_SET);
  }
  sys(SYS_fcntl, file, F_SETFL, flags & O_APPEND);
  sys(SYS_fcntl, file, F_SETFD, (flags & O_CLOEXEC) != 0 ? FD_CLOEXEC : 0);
  return file;
}

long make_private_object(Call& call) {
  const long result = run_here(call);
  if (!call.description.does(Action::kMakePair) || failed(result))
    return make_private(call.replica, result);
  std::array ends = pair_made_by(call);
  for (int& end : ends) end = static_cast<int>(make_private(call.replica, end));
  store(call.arguments[*call.description.after_call], ends);
  return std::min({ends[0], ends[1], 0});
}

long answer_alone(Call& call, std::optional<long> result) {
  const bool makes_descriptor = call.description.has(syscalls::kReturnsDescriptor) ||
                                call.description.does(Action::kMakePair);
  if (!makes_descriptor || failed(result.value_or(0))) return result.value_or(0);
  if (call.description.does(Action::kOpen)) return open_stand_in(call, true);
  // Any other call on a descriptor would act on the leader's.
  return call.description.descriptors.bits == 0 && !call.description.has(syscalls::kSensitive)
             ? make_private_object(call)
             : -EBADF;
}

}  // namespace variants

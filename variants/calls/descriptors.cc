// The calls that keep the descriptor table up to date, or that depend on it.
#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/openat2.h>
#include <sys/signalfd.h>

#include "interpose/program_memory.h"
#include "variants/arguments.h"
#include "variants/calls/handlers.h"
#include "variants/calls/proc_files.h"
#include "variants/descriptor_table.h"
#include "variants/mirrors.h"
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

void make_signal_values_own(Address buffer, std::size_t size) {
  for (Address at = buffer; at < buffer + size; at += sizeof(signalfd_siginfo)) {
    const auto record = load<signalfd_siginfo>(at);
    if (record && carries_cookie(record->ssi_code))
      make_cookie_own(at + offsetof(signalfd_siginfo, ssi_ptr));
  }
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
  const long result = run_once(call);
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
  const long result = run_once(call);
  if (result == 0) resize_mirror(call, call.arguments[0]);
  return result;
}

[[gnu::flatten]] long handle_read(Call& call) {
  const DescriptorInfo* kept = info_of(call.replica, call.integer(0));
  const DescriptorInfo info = kept != nullptr ? *kept : DescriptorInfo{};
  if (seldom(info.kind == Kind::kOwnCopy)) return apart<read_own_copy>(call, info.other);
  const long result = run_once(call);
  if (!call.replica.follows() || call.number != SYS_read || result <= 0) return result;
  if (info.kind == Kind::kPipe) apart<receive_own_pointers>(call.arguments[1], result);
  if (info.kind == Kind::kSignals) make_signal_values_own(call.arguments[1], result);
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

long handle_dup(Call& call) {
  if (call.number == SYS_fcntl) make_room_for(call.replica, call.integer(2));
  const long result = run_once(call);
  if (result >= 0) copy_descriptor_info(call.replica, call.integer(0), static_cast<int>(result));
  return result;
}

long handle_dup_onto(Call& call) {
  const int target = call.integer(1);
  long result = 0;
  if (call.replica.leads()) {
    const Locked locked(call.replica);
    interpose::HiddenDescriptors& hidden = call.thread().process->hidden;
    result = hidden.contains(target) && !hidden.vacate(target) ? -EMFILE : perform(call);
    publish_executable(call.replica);
  }
  result = conclude(call, result);
  if (result >= 0) copy_descriptor_info(call.replica, call.integer(0), target);
  return result;
}

long handle_pair(Call& call, std::size_t index) {
  const long result = run_once(call);
  const auto ends = load<std::array<int, 2>>(call.arguments[index]);
  if (result != 0 || !ends) return result;
  make_room_for(call.replica, ends->back());
  // SOCK_CLOEXEC has the same value, and is in the same argument.
  const bool close_on_exec = call.number != SYS_pipe && (call.integer(1) & O_CLOEXEC) != 0;
  describe_new(call, ends->front(), {Kind::kPipe, close_on_exec, ends->back(), {}});
  describe_new(call, ends->back(), {Kind::kPipe, close_on_exec, ends->front(), {}});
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

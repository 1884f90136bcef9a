#include "variants/isolation/calls.h"

#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/personality.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "interpose/handler.h"
#include "interpose/protection.h"
#include "interpose/syscalls/equivalents.h"
#include "interpose/syscalls/layouts.h"
#include "variants/engine/exec_state.h"
#include "variants/engine/pipeline.h"
#include "variants/isolation/staging.h"
#include "variants/state/channel.h"
#include "variants/state/shared_memory.h"

namespace variants {
namespace {

using syscalls::Kind;

// A process's memory in /proc, or a file of the run (mvx/base/shared_file.h).
bool is_off_limits(const struct stat& status, auto is_in_proc) {
  constexpr blksize_t kBlockOfProc = 1024;
  if (!S_ISREG(status.st_mode) || major(status.st_dev) != 0) return false;
  return ((status.st_mode & S_ISVTX) != 0 && status.st_nlink == 0) ||
         ((status.st_mode & ALLPERMS) == (S_IRUSR | S_IWUSR) && status.st_size == 0 &&
          status.st_blksize == kBlockOfProc && is_in_proc());
}

bool may_be_of_proc(long descriptor) {
  struct statfs file_system{};
  return failed(sys(SYS_fstatfs, descriptor, &file_system)) ||
         file_system.f_type == PROC_SUPER_MAGIC;
}

bool opens_file(const Call& call) {
  return call.description.has(syscalls::kReturnsDescriptor) &&
         call.description.has(syscalls::kSensitive);
}

// What has been opened is looked at in any case, but another thread might use it before that.
bool names_file_off_limits(const Call& call) {
  const Description& row = call.description;
  if (row.paths.bits == 0 || (!row.opens_path() && !row.is_sensitive()) ||
      (opens_file(call) && interpose::has_descriptors_to_itself()))
    return false;
  for (const int i : row.paths) {
    struct stat status{};
    const int folder = i > 0 && row.descriptors.contains(i - 1) ? call.integer(i - 1) : AT_FDCWD;
    const auto is_in_proc = [&] {
      return may_be_of_proc(
          ScopedDescriptor(sys(SYS_openat, folder, call.arguments[i], O_PATH | O_CLOEXEC)).get());
    };
    if (!failed(sys(SYS_newfstatat, folder, call.arguments[i], &status, 0)) &&
        is_off_limits(status, is_in_proc))
      return true;
  }
  return false;
}

bool passes_hidden_descriptor(const Call& call) {
  bool does = false;
  const Argument data = call.description.arguments[1];
  if (data.is(Kind::kMessageIn) || data.is(Kind::kMessagesIn)) {
    for_each_passed_descriptor(
        Call(call.replica, call.number, call.real, call.description),
        static_cast<long>(std::min(call.amount(2), Call::kMaxMessages)),
        [&](int descriptor) { does |= call.replica.hidden().contains(descriptor); });
  }
  return does;
}

// The monitor's handler believes that such a signal comes from an instruction.
bool forges_fault(const Call& call) {
  for (const int i : call.description.in_memory) {
    const Argument argument = call.description.arguments[i];
    if (argument.is(Kind::kStruct) && syscalls::Layout{argument.size} == syscalls::Layout::kSiginfo)
      return interpose::is_trap_signal(call.value_of(Meaning::kSignalNumber)) &&
             load<int>(call.arguments[i] + offsetof(siginfo_t, si_code)).value_or(0) > 0;
  }
  return false;
}

// Returns 0 or the error for the program.
long find_objection(const Call& call) {
  const Description& row = call.description;
  if (row.does(Action::kTakeDescriptor) || forges_fault(call)) return -EPERM;
  // All readable memory would be executable.
  if (row.does(Action::kSetPersonality) && call.integer(0) != -1 &&
      (call.integer(0) & READ_IMPLIES_EXEC) != 0)
    return -EINVAL;
  // The path would not be the one that is looked at below.
  if (row.handler == "openat2" &&
      (load<open_how>(call.arguments[2]).value_or(open_how{}).resolve & RESOLVE_IN_ROOT) != 0)
    return -ENOSYS;
  return names_file_off_limits(call) ? -EACCES : passes_hidden_descriptor(call) ? -EBADF : 0;
}

// Whether the monitor has given the kernel some of its own memory, in a call that the program
// cannot make reach any other. Its own pointers are known to lie outside, but not those in its
// structures.
bool needs_monitors_rights(const Call& call, const Arguments& arguments) {
  const Description& row = call.description;
  if (call.for_loader || row.does(Action::kExec) || is_staged_batch(call)) return true;
  const auto is_monitors = [&](std::uint64_t value) {
    return value >= interpose::lowest_guarded && !call.thread().staging.contains(value) &&
           interpose::unless_guarded(value) != value &&
           std::ranges::count(call.arguments, value) == 0 &&
           std::ranges::count(arguments_in(call.thread().registers), value) == 0;
  };
  if (likely(std::ranges::none_of(arguments, is_monitors))) return false;
  const Argument data = row.arguments[1];
  const bool has_pointers =
      data.is(Kind::kDataVector) || data.is(Kind::kOutVector) || receives_messages(row);
  return has_pointers ? is_monitors(arguments[1])
                      : row.paths.bits == 0 || !row.index_of(Kind::kAddress);
}

[[gnu::noinline]] void open_code_for_output(const Call& call) {
  const auto open = [](Address start, std::size_t size) {
    interpose::guarded::open_for_kernel({start, start + size});
  };
  const Locked locked(call.replica);
  for (const int i : call.description.those_of(Kind::kOut, Kind::kSelectSet))
    open(call.arguments[i], kPageSize);
  if (call.description.does(Action::kRead, Action::kReadAt))
    for_each_data_segment(call, kAllData, open);
}

}  // namespace

void isolate(Thread& thread, const std::uint64_t* kernel_stack, bool is_first) {
  start_isolation(thread, kernel_stack);
  close_arena_to_program();
  syscalls::empty_path = interpose::open_zero;
  interpose::guarded::trusted_before = settings().started_at / kSecond;

  if (is_first) interpose::guarded::true_owner_of_image = interpose::guarded::owner_of_image();
  if (is_first && the_variant.leads() && interpose::has_stray_key_instruction())
    fail(
        "this build of mvx cannot be isolated, since its code holds the bytes of WRPKRU, XRSTOR or "
        "WRGSBASE");
}

long enter_kernel(const Call& call, std::uint32_t number, const Arguments& arguments) {
  if (!is_isolated || needs_monitors_rights(call, arguments))
    return interpose::interruptible_call(number, arguments);
  if (interpose::guarded::has_writable_code) open_code_for_output(call);
  return interpose::mvx_call_as_program(number, arguments);
}

// The calls that change mappings refuse the monitor's range by themselves.
void IsolationHooks::on(stage::Entered&, Call& call) {
  const Description& row = call.description;
  for (const int i : row.used) {
    if (likely(call.arguments[i] < interpose::lowest_guarded) ||
        (row.paths.contains(i) && call.arguments[i] == syscalls::empty_path))
      continue;
    if (row.arguments[i].kind >= Kind::kPath ||
        (row.arguments[i].is(Kind::kAddress) && !row.has(syscalls::kChangesMappings)))
      call.real[i] = call.arguments[i] = interpose::unless_guarded(call.arguments[i]);
  }
  // The new monitor gets these strings with the old one's rights.
  if (row.does(Action::kExec)) stage_inputs(call, false);
}

void IsolationHooks::on(stage::Admitting&, Call& call) {
  if (!call.leads() || call.description.does(Action::kExec)) return;
  if (call.description.in_memory.bits != 0)
    stage_inputs(call,
                 settings().lockstep != protocol::Lockstep::kOff || settings().tools.has_plugins);
  if (const long error = find_objection(call); failed(error)) {
    call.answer = error;
    count_refusal(call);
  }
}

void IsolationHooks::on(stage::Performed& at, Call& call) {
  if (call.was_answered) return;
  if (is_staged_batch(call)) return_batch_results(call, at.returned);
  struct stat status{};
  if (!opens_file(call) || failed(at.returned) || failed(sys(SYS_fstat, at.returned, &status)) ||
      !is_off_limits(status, [&] { return may_be_of_proc(at.returned); }))
    return;
  if (!interpose::has_descriptors_to_itself())
    fail("the program has swapped a file, in order to open the monitor's memory");
  sys(SYS_close, std::exchange(at.returned, -EACCES));
  count_refusal(call);
}

void IsolationHooks::on(stage::CrossingExec& at, Replica&) {
  if (is_isolated) at.state.carry(interpose::guarded::true_owner_of_image);
}

void IsolationHooks::on(stage::Left&, Call& call) { end_staging(call); }

}  // namespace variants

bool interpose::lets_isolation_lapse(Thread& thread, std::string_view cause) {
  using namespace variants;
  if (settings().isolation == protocol::Isolation::kStrict) return false;
  notify(Replica::of(thread), protocol::Notice::kIsolationLapsed, cause);
  return true;
}

bool interpose::fills_tagged_files() { return !variants::the_variant.leads(); }

#include "variants/failover/blocked_calls.h"

#include <sys/socket.h>

#include <algorithm>

#include "variants/failover/parking.h"
#include "variants/isolation/staging.h"

namespace variants {
namespace {

using protocol::CallProgress;
using syscalls::Kind;

// Never more than has really passed, so that no timeout ends early.
Nanoseconds time_spent(const CallProgress& progress) {
  timespec tick{};
  sys(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &tick);
  return std::max(coarse_now() - progress.began_at - tick.tv_nsec, Nanoseconds{0});
}

std::optional<int> index_of_timeout(const Call& call) {
  // An absolute time needs no change, and a sleep on a CPU clock does not go by the wall.
  if (call.description.arguments[0].is(Meaning::kClockId) &&
      ((call.integer(1) & TIMER_ABSTIME) != 0 || call.integer(0) < 0 ||
       call.integer(0) == CLOCK_PROCESS_CPUTIME_ID))
    return std::nullopt;
  return call.description.index_of(syscalls::Purpose::kTimeout);
}

// A timeval is a timespec in other units.
void shorten(timespec& time, Nanoseconds unit, Nanoseconds spent) {
  time.tv_sec -= spent / kSecond;
  time.tv_nsec -= spent % kSecond / unit;
  if (time.tv_nsec < 0) {
    --time.tv_sec;
    time.tv_nsec += kSecond / unit;
  }
  if (time.tv_sec < 0) time = {};
}

std::optional<Nanoseconds> timeout_of_socket(std::uint64_t descriptor, int option) {
  timeval limit{};
  socklen_t size = sizeof limit;
  if (failed(sys(SYS_getsockopt, descriptor, SOL_SOCKET, option, &limit, &size)) ||
      (limit.tv_sec == 0 && limit.tv_usec == 0))
    return std::nullopt;
  return std::min<Nanoseconds>(limit.tv_sec, INT32_MAX) * kSecond + limit.tv_usec * kMicrosecond;
}

// SO_SNDTIMEO or SO_RCVTIMEO, if the call is on a socket that has that.
std::optional<Nanoseconds> socket_timeout(const Call& call) {
  if (call.description.arguments[2].is(syscalls::Purpose::kTarget)) {
    const std::optional<Nanoseconds> sending = timeout_of_socket(call.real[2], SO_SNDTIMEO);
    return sending ? sending : timeout_of_socket(call.real[0], SO_RCVTIMEO);
  }
  if (!call.description.descriptors.contains(0)) return std::nullopt;
  return timeout_of_socket(call.real[0],
                           call.description.has(syscalls::kSensitive) ? SO_SNDTIMEO : SO_RCVTIMEO);
}

long error_of_socket_timeout(const Call& call) {
  int domain = AF_UNIX;
  socklen_t size = sizeof domain;
  if (call.description.does(Action::kConnect))
    sys(SYS_getsockopt, call.real[0], SOL_SOCKET, SO_DOMAIN, &domain, &size);
  return domain == AF_UNIX ? -EAGAIN : -EINPROGRESS;
}

void mark_suspended(Call& call, CallProgress& progress) {
  if (is_staged_batch(call)) return_batch_results(call, static_cast<long>(progress.done));
  // Whoever goes on needs what has been received so far, or the offset that sendfile has moved.
  if (progress.done != 0 && call.records())
    send_output_buffers(call, is_batch(call) ? UINT64_MAX : progress.done);
  progress.is_suspended = true;
}

[[gnu::noinline]] void suspend(Call& call, CallProgress& progress) {
  mark_suspended(call, progress);
  park(call.replica);
  progress.is_suspended = false;
}

}  // namespace

Nanoseconds coarse_now() {
  timespec now{};
  const OwnMemory own(&now, sizeof now);
  const Arguments arguments{CLOCK_MONOTONIC_COARSE, address_of(&now)};
  if (!interpose::read_clock(SYS_clock_gettime, arguments))
    sys(SYS_clock_gettime, CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

Timeout::Timeout(const Call& call) : call_(call), index_(index_of_timeout(call)) {}

void Timeout::put_into(Arguments& arguments, Nanoseconds spent) {
  // An isolated call that receives into the program's buffers cannot be given the monitor's memory.
  if (!index_ || (is_isolated && receives_messages(call_.description))) return;
  const Argument argument = call_.description.arguments[*index_];
  if (argument.kind == Kind::kInt) {
    const Nanoseconds whole = call_.integer(*index_);
    if (whole > 0) arguments[*index_] = std::max(whole - spent / kMillisecond, Nanoseconds{0});
  } else if (spent != 0 || argument.kind == Kind::kInOut) {
    copy_ = load<timespec>(call_.real[*index_]);
    if (!copy_) return;
    if (spent != 0)
      shorten(*copy_, argument.meaning == Meaning::kTimeval ? kMicrosecond : 1, spent);
    arguments[*index_] = address_of(&*copy_);
  }
}

void Timeout::write_back() const {
  if (copy_ && call_.description.arguments[*index_].kind == Kind::kInOut)
    store(call_.real[*index_], *copy_);
}

long resume_call(Call& call, CallProgress& progress, bool is_nudged) {
  Thread& thread = call.thread();
  for (;;) {
    // No handler may run between two parts of a call.
    thread.prompt = call.alone() && progress.done == 0;
    if (!thread.has_held_signal && !is_nudged) {
      if (must_gather(call.replica)) {
        mark_suspended(call, progress);
        return kNotStarted;
      }
      if (must_park(call.replica)) suspend(call, progress);
    }
    thread.prompt = call.alone();
    const Nanoseconds spent = time_spent(progress);
    Arguments arguments = call.real;
    Timeout timeout(call);
    timeout.put_into(arguments, spent);
    Remainder remainder(call, progress.done, arguments);
    std::optional<Nanoseconds> rest = socket_timeout(call);
    if (rest) rest = std::max(*rest - spent, Nanoseconds{0});
    std::optional<interpose::Nudge> deadline;
    if (rest) deadline.emplace(thread, std::max(*rest, Nanoseconds{1}));

    thread.signals.disturbed = false;
    if (progress.done == 0 && needs_read_marker(call) && settings().failover)
      place_read_marker(call);
    const long result = make_real_call(call, remainder.number(), arguments);
    remove_read_marker(call.replica, result);

    const bool is_cut = is_cut_short(thread, result);
    const bool has_more = remainder.advance(progress.done, result);
    const bool is_late = rest && time_spent(progress) - spent >= *rest;
    if ((is_cut || has_more) && !thread.has_held_signal && !is_nudged && !is_late) continue;
    // Followers get no output from a call that a signal has kept from starting again.
    if (result != kNotStarted) timeout.write_back();
    if (progress.done != 0) return static_cast<long>(progress.done);
    if (is_cut && is_late && !thread.has_held_signal) return error_of_socket_timeout(call);
    return result;
  }
}

}  // namespace variants

// A handover interrupts the leader's blocked calls, and the program must not notice. So a thread
// parks in the midst of its call, and whoever leads afterwards goes on with what is left of the
// call's timeout and of its buffer. The progress is in the thread's RingSlot, where a successor
// finds it even if the leader has been killed.
//
// A snapshot interrupts them too. Then the thread ends its record as if the call had not started,
// parks before it, and goes on in the same way.
#pragma once

#include <ctime>
#include <optional>
#include <utility>

#include "variants/engine/pipeline.h"
#include "variants/failover/read_marker.h"
#include "variants/failover/remainder.h"

namespace variants {

// Every blocking call reads the coarse clock, which the vDSO gives without the time-stamp counter.
Nanoseconds coarse_now();

// The kernel gets a copy of a timeout that is in memory, since select and others write to it.
class Timeout {
 public:
  explicit Timeout(const Call& call);
  [[gnu::noinline]] void put_into(Arguments& arguments, Nanoseconds spent);
  void write_back() const;

 private:
  const Call& call_;
  std::optional<int> index_;
  std::optional<timespec> copy_;
};

// Goes on with a call that a handover has interrupted, in this thread or in the old leader's.
[[gnu::noinline]] long resume_call(Call& call, protocol::CallProgress& progress, bool is_nudged);

// The real call, for a leader. It returns as make_real_call() does,
// except that only a signal for the program or a nudge cuts it short.
long make_resumable_call(AnyCall auto& call, bool is_nudged) {
  Thread& thread = call.thread();
  protocol::CallProgress& progress = call.replica.ring_slot().progress;
  if (unlikely(std::exchange(progress.is_suspended, false)) && progress.number == call.number)
    return resume_call(call, progress, is_nudged);
  progress = {coarse_now(), 0, static_cast<std::uint32_t>(call.number), false};

  Arguments arguments = call.real;
  std::optional<Timeout> timeout;
  if (call.row().has(syscalls::kWaits) || unlikely(is_batch(call)))
    timeout.emplace(call).put_into(arguments, 0);
  const bool marks = needs_read_marker(call) && settings().failover;
  if (marks) place_read_marker(call);
  const long result = make_real_call(call, call.number, arguments);
  if (marks) remove_read_marker(call.replica, result);

  if (unlikely(thread.signals.disturbed) && !thread.has_held_signal && !is_nudged &&
      (is_cut_short(thread, result) ||
       Remainder(call, 0, arguments).advance(progress.done, result)))
    return resume_call(call, progress, false);
  if (timeout) timeout->write_back();
  return result;
}

}  // namespace variants

#include "mvx/trace/note_reader.h"

#include <sys/wait.h>

#include <utility>

#include "interpose/syscalls/meanings.h"
#include "mvx/base/system.h"
#include "mvx/trace/signals.h"
#include "ringbuf/ring.h"
#include "variants/protocol/frames.h"

namespace mvx::trace {
namespace {

namespace syscalls = interpose::syscalls;

using Type = Event::Type;
using enum syscalls::Action;

constexpr syscalls::Description kInstruction{syscalls::Where::kLeader};

const syscalls::Description& row_of(std::uint64_t number) {
  return number > UINT32_MAX ? kInstruction : syscalls::find_syscall(number).description;
}

}  // namespace

void NoteReader::read(std::uint32_t slot, std::span<const std::byte> bytes) {
  Thread& thread = threads_[slot];
  protocol::for_each_frame(bytes, [&](const protocol::Frame& frame) {
    using namespace protocol::frames;
    if (frame.is_whole<TracedMemory>()) {
      const auto [address, memory] = frame.as<TracedMemory>();
      (thread.is_in_call ? thread.call.after : thread.call.before)
          .add(address, {reinterpret_cast<const char*>(memory.data()), memory.size()});
    }
    if (frame.is_whole<TracedCall>()) on_call(thread, frame.as<TracedCall>());
    if (frame.is_whole<TracedReturn>()) on_return(thread, frame.as<TracedReturn>());
    if (frame.is_whole<TracedSignal>()) on_signal(thread, frame.as<TracedSignal>());
  });
}

void NoteReader::close(std::uint32_t slot, pid_t tid) {
  Thread& thread = threads_[slot];
  if (thread.event.tid == 0) thread.event.tid = tid;
  if (!thread.has_ended)
    end(thread, {latest_order_, nanoseconds_on(CLOCK_REALTIME)},
        thread.is_superseded ? 0 : kUnknownStatus);
  threads_.erase(slot);
}

int NoteReader::status_of(pid_t pid) const {
  const auto found = statuses_.find(pid);
  return found != statuses_.end() ? found->second : kUnknownStatus;
}

void NoteReader::on_call(Thread& thread, const protocol::TracedCall& note) {
  Call& call = thread.call;
  // The last one has not returned, so the memory since then was this one's.
  if (thread.is_in_call) std::swap(call.before, call.after);
  cut_off(thread, note.stamp);
  const std::uint64_t number = note.entry.number;
  // A pid can be used again.
  if (!thread.has_events && note.tid == note.pid && statuses_.contains(note.pid) &&
      WIFEXITED(statuses_[note.pid]))
    statuses_.erase(note.pid);
  thread.event.tid = note.tid;
  thread.event.pid = note.pid;
  thread.event.number = number;
  thread.event.from_vdso = note.from_vdso != 0;

  const bool exits = row_of(number).does(kExitThread, kExitProcess);
  if (!exits || wanted_.calls[number]) {
    call.entry = note.entry;
    call.row =
        number > UINT32_MAX ? &kInstruction : &syscalls::describe(number, note.entry.arguments);
    call.after.clear();
    thread.event.has_outputs = wanted_.wants_memory && print_inputs(timeline_.text(), call, style_);
    add(thread, Type::kCall, note.stamp);
    thread.is_in_call = true;
  }
  if (row_of(number).does(kExec)) supersede_others(thread, true);
  if (!exits) return;
  const int status = W_EXITCODE(static_cast<std::uint8_t>(note.entry.arguments[0]), 0);
  if (row_of(number).does(kExitProcess)) statuses_[note.pid] = status;
  end(thread, note.stamp, status);
}

void NoteReader::on_return(Thread& thread, const protocol::TracedReturn& note) {
  if (!std::exchange(thread.is_in_call, false)) return;
  Call& call = thread.call;
  Event& event = thread.event;
  call.result = note.result;
  if (wanted_.wants_memory) {
    if (event.has_outputs) print_outputs(timeline_.text(), call, style_);
    event.result_at = timeline_.text_size();
    print_result(timeline_.text(), call, style_);
  }
  event.is_injected = note.is_injected != 0;
  event.duration = note.stamp.time - event.time;
  add(thread, Type::kReturn, note.stamp, note.result);
  call.before.clear();

  if (call.row->does(kExec) && is_error(note.result)) supersede_others(thread, false);
  if (call.row->arguments[1].is(syscalls::Meaning::kWaitStatus) && note.result > 0) {
    const int status = value_in<int>(call.after.from(call.entry.arguments[1]));
    if (WIFSIGNALED(status)) statuses_[static_cast<pid_t>(note.result)] = status;
  }
}

void NoteReader::on_signal(Thread& thread, const protocol::TracedSignal& note) {
  const siginfo_t& info = note.info;
  cut_off(thread, note.stamp);
  thread.event.tid = note.tid;
  print_siginfo(timeline_.text(), info);
  add(thread, Type::kSignal, note.stamp, info.si_signo);
  if (note.is_fatal != 0)
    statuses_[thread.event.pid != 0 ? thread.event.pid : note.tid] = info.si_signo;
  if (info.si_signo == SIGCHLD && (info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED))
    statuses_[info.si_pid] = info.si_status | (info.si_code == CLD_DUMPED ? WCOREFLAG : 0);
}

void NoteReader::add(Thread& thread, Type type, protocol::Stamp stamp, std::int64_t value) {
  Event& event = thread.event;
  event.type = type;
  event.is_first = !std::exchange(thread.has_events, true);
  event.time = stamp.time;
  event.value = value;
  timeline_.add(stamp.order, event);
  event.is_injected = false;
  event.duration = 0;
  latest_order_ = std::max(latest_order_, stamp.order);
}

void NoteReader::cut_off(Thread& thread, protocol::Stamp stamp) {
  if (!std::exchange(thread.is_in_call, false)) return;
  thread.event.duration = stamp.time - thread.event.time;
  add(thread, Type::kCutOff, stamp);
}

void NoteReader::end(Thread& thread, protocol::Stamp stamp, int status) {
  cut_off(thread, stamp);
  add(thread, Type::kEnd, stamp, status);
  thread.has_ended = true;
}

void NoteReader::supersede_others(const Thread& thread, bool are_superseded) {
  for (auto& [slot, other] : threads_) {
    if (&other != &thread && other.event.pid == thread.event.pid)
      other.is_superseded = are_superseded;
  }
}

}  // namespace mvx::trace

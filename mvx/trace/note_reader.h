// Turns the notes in the leader's rings into events.
#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "mvx/trace/call.h"
#include "mvx/trace/timeline.h"
#include "variants/protocol/tools.h"

namespace mvx::trace {

class NoteReader {
 public:
  NoteReader(Timeline& timeline, const protocol::Tracing& wanted, Style style)
      : timeline_(timeline), wanted_(wanted), style_(style) {}

  void read(std::uint32_t slot, std::span<const std::byte> bytes);
  // A thread that has not said how it ends gets kUnknownStatus.
  void close(std::uint32_t slot, pid_t tid);
  // How a process has ended, if it or its parent has said so by now.
  int status_of(pid_t pid) const;

 private:
  struct Thread {
    Event event;  // The latest, from which the next one inherits.
    Call call;
    bool is_in_call = false;
    bool has_events = false;
    bool has_ended = false;
    bool is_superseded = false;  // Another thread of its process is in execve.
  };

  void on_call(Thread& thread, const protocol::TracedCall& note);
  void on_return(Thread& thread, const protocol::TracedReturn& note);
  void on_signal(Thread& thread, const protocol::TracedSignal& note);
  void add(Thread& thread, Event::Type type, protocol::Stamp stamp, std::int64_t value = 0);
  void cut_off(Thread& thread, protocol::Stamp stamp);
  void end(Thread& thread, protocol::Stamp stamp, int status);
  void supersede_others(const Thread& thread, bool are_superseded);

  Timeline& timeline_;
  const protocol::Tracing wanted_;
  const Style style_;
  std::map<std::uint32_t, Thread> threads_;  // By slot.
  std::map<pid_t, int> statuses_;
  std::uint64_t latest_order_ = 0;
};

}  // namespace mvx::trace

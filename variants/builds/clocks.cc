#include "variants/builds/clocks.h"

#include <sys/time.h>

#include <algorithm>

#include "interpose/program_memory.h"

namespace variants {
namespace {

using ringbuf::kMicrosecond;
using ringbuf::kSecond;
using ringbuf::Nanoseconds;

// A clock that stood still would keep a loop that waits for it going for ever.
constexpr unsigned kReadingsBeforeItMoves = 1000;

struct Clock {
  Nanoseconds latest = 0;
  unsigned repeats = 0;
};
constinit std::array<Clock, CLOCK_TAI + 1> clocks{};

clockid_t clock_of(const protocol::Entry& entry) {
  const auto id = entry.number == SYS_clock_gettime ? static_cast<clockid_t>(entry.arguments[0])
                                                    : CLOCK_REALTIME;
  if (id == CLOCK_REALTIME_COARSE) return CLOCK_REALTIME;
  return id == CLOCK_MONOTONIC_COARSE ? CLOCK_MONOTONIC : id;
}

Nanoseconds time_in(const Record& record) {
  if (record.entry.number == SYS_time) return std::max(record.result, 0L) * kSecond;
  Nanoseconds time = 0;
  record.for_each(Record::Part::kTail, Tag::kOutput, [&](std::span<const std::byte> bytes) {
    if (bytes.size() != sizeof(timespec)) return;
    const auto& value = *reinterpret_cast<const timespec*>(bytes.data());
    time = value.tv_sec * kSecond +
           value.tv_nsec * (record.entry.number == SYS_gettimeofday ? kMicrosecond : 1);
  });
  return time;
}

Nanoseconds time_without_record(clockid_t id) {
  Clock& clock = clocks[id];
  if (clock.latest == 0) {
    timespec now{};
    sys(SYS_clock_gettime, id, &now);
    // It is not kept, since the leader's next reading may be earlier.
    return now.tv_sec * kSecond + now.tv_nsec;
  }
  ++clock.repeats;
  const unsigned excess = clock.repeats - std::min(clock.repeats, kReadingsBeforeItMoves);
  return clock.latest + excess * kMicrosecond;
}

}  // namespace

bool read_same_clock(const protocol::Entry& one, const protocol::Entry& other) {
  return clock_of(one) == clock_of(other);
}

void note_time(const Record& record) {
  Clock& clock = clocks[clock_of(record.entry)];
  clock = {std::max(clock.latest, time_in(record)), 0};
}

long tell_time(Call& call, const Record* record) {
  if (record != nullptr) note_time(*record);
  if (record != nullptr && failed(record->result)) return record->result;
  // Whole seconds are too coarse for another call, unless nothing finer is known.
  const bool fits =
      record != nullptr && (record->entry.number != SYS_time || call.number == SYS_time);
  const Nanoseconds now = fits ? time_in(*record) : time_without_record(clock_of(call.entry()));
  const Address first = call.arguments[0];
  const Address second = call.arguments[1];
  if (call.number == SYS_time)
    return first == 0 || interpose::store(first, now / kSecond) ? now / kSecond : -EFAULT;
  if (call.number == SYS_clock_gettime)
    return interpose::store(second, timespec{now / kSecond, now % kSecond}) ? 0 : -EFAULT;
  if (second != 0) sys(SYS_gettimeofday, nullptr, second);
  return first == 0 || interpose::store(first, timeval{now / kSecond, now % kSecond / kMicrosecond})
             ? 0
             : -EFAULT;
}

}  // namespace variants

#include "variants/crossbuild/clocks.h"

#include <sys/time.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <span>

namespace variants {
namespace {

// A clock that stood still would keep a loop that waits for it going for ever.
constexpr unsigned kReadingsBeforeItMoves = 1000;

struct Clock {
  Nanoseconds latest = 0;
  unsigned repeats = 0;
};
constinit std::array<Clock, CLOCK_TAI + 1> clocks{};

bool is_clock_gettime(const protocol::Entry& entry) {
  return description_of(entry).index_of(Meaning::kClockId).has_value();
}

// time() returns its reading, in whole seconds.
bool is_time(const protocol::Entry& entry) {
  return description_of(entry).arguments[0].is(syscalls::Kind::kOut) &&
         description_of(entry).arguments[1].is(syscalls::Kind::kUnused);
}

clockid_t clock_of(const protocol::Entry& entry) {
  static_assert(CLOCK_REALTIME == 0);
  const clockid_t id = description_of(entry).value_of(Meaning::kClockId, entry.arguments);
  if (id == CLOCK_REALTIME_COARSE) return CLOCK_REALTIME;
  return id == CLOCK_MONOTONIC_COARSE ? CLOCK_MONOTONIC : id;
}

Nanoseconds time_in(const Record& record) {
  if (is_time(record.entry)) return std::max(record.result, 0L) * kSecond;
  Nanoseconds time = 0;
  record.for_each<frames::Output>(Record::Part::kTail, [&](std::span<const std::byte> bytes) {
    if (bytes.size() != sizeof(timespec)) return;
    const auto& value = *reinterpret_cast<const timespec*>(bytes.data());
    time = value.tv_sec * kSecond +
           value.tv_nsec * (is_clock_gettime(record.entry) ? 1 : kMicrosecond);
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
  const bool fits = record != nullptr && (!is_time(record->entry) || is_time(call.entry()));
  const Nanoseconds now = fits ? time_in(*record) : time_without_record(clock_of(call.entry()));
  const Address first = call.arguments[0];
  const Address second = call.arguments[1];
  if (is_time(call.entry()))
    return first == 0 || store(first, now / kSecond) ? now / kSecond : -EFAULT;
  if (is_clock_gettime(call.entry()))
    return store(second, timespec{now / kSecond, now % kSecond}) ? 0 : -EFAULT;
  if (second != 0) sys(SYS_gettimeofday, nullptr, second);
  return first == 0 || store(first, timeval{now / kSecond, now % kSecond / kMicrosecond}) ? 0
                                                                                          : -EFAULT;
}

}  // namespace variants

#include "interpose/syscalls/questions.h"

#include <linux/close_range.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <ctime>

#include "interpose/syscalls/meanings.h"

namespace interpose::syscalls {
namespace {

bool sets_limit(const Description& row, const Arguments& arguments) {
  return arguments[*row.those_of(Kind::kIn, Kind::kIn)] != 0;
}

// Flags and addresses make a message of the data, which must not be cut differently.
bool is_plain_stream(const Description& row, const Arguments& arguments, int harmless_flags) {
  return !row.index_of(Meaning::kMessageFlags) ||
         ((row.value_of(Meaning::kMessageFlags, arguments) & ~harmless_flags) == 0 &&
          arguments[4] == 0);
}

}  // namespace

CallClass class_of(const Description& row, const Arguments& arguments) {
  if (row.call_class == CallClass::kStrict) return CallClass::kStrict;
  const auto value = [&](Meaning meaning) { return row.value_of(meaning, arguments); };
  const auto only_if = [&](bool condition) {
    return condition ? row.call_class : CallClass::kStrict;
  };
  switch (row.action) {
    case Action::kReadClock:  // The other clocks count the CPU time of one build.
      return static_cast<unsigned>(value(Meaning::kClockId)) <= CLOCK_TAI ? CallClass::kClock
                                                                          : CallClass::kProbe;
    case Action::kRead:
      return only_if(is_plain_stream(row, arguments, MSG_DONTWAIT));
    case Action::kWrite:
      return only_if(is_plain_stream(row, arguments, MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE));
    case Action::kMap:
      if ((value(Meaning::kMapFlags) & MAP_ANONYMOUS) != 0) return CallClass::kOwn;
      return only_if((value(Meaning::kMapFlags) & MAP_SHARED) == 0 ||
                     (value(Meaning::kProtection) & PROT_WRITE) == 0);
    case Action::kOpen:
      return only_if(opens_for_reading(value(Meaning::kOpenFlags)));
    case Action::kSetLimit:
      return only_if(!sets_limit(row, arguments));
    case Action::kSeek:
      return only_if(arguments[1] == 0 && value(Meaning::kWhence) == SEEK_CUR);
    default:
      return row.call_class;
  }
}

bool is_sensitive(const Description& row, const Arguments& arguments) {
  if (!row.is_sensitive()) return false;
  const auto value = [&](Meaning meaning) { return row.value_of(meaning, arguments); };
  switch (row.action) {
    case Action::kOpen:
      return !opens_for_reading(value(Meaning::kOpenFlags));
    case Action::kMap:
    case Action::kProtect:
      return (value(Meaning::kProtection) & PROT_EXEC) != 0 ||
             (value(Meaning::kMapFlags) & (MAP_SHARED | MAP_ANONYMOUS)) == MAP_SHARED;
    case Action::kAdvise:
      return value(Meaning::kAdvice) == MADV_REMOVE;
    case Action::kSetLimit:
      return sets_limit(row, arguments);
    default:
      return true;
  }
}

bool changes_context(const Description& row, const Arguments& arguments) {
  if (row.action == Action::kSetLimit) return sets_limit(row, arguments);
  if (row.action == Action::kCloseRange) return (arguments[2] & CLOSE_RANGE_UNSHARE) != 0;
  return row.has(kChangesContext);
}

}  // namespace interpose::syscalls

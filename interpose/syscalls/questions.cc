#include "interpose/syscalls/questions.h"

#include <linux/close_range.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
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

std::uint64_t significant_bits(const Description& row, std::size_t index) {
  const Kind kind = row.arguments[index].kind;
  return kind == Kind::kLong || kind >= Kind::kLength || kind == Kind::kAddress ? UINT64_MAX
                                                                                : UINT32_MAX;
}

bool is_constant(const Description& row, int index) {
  const auto is_counted_by_it = [index](const Argument& other) {
    return other.link == index && other.kind != Kind::kCreateMode;
  };
  const bool is_descriptor = index <= 1 && row.does(Action::kDuplicateOnto, Action::kCloseRange);
  return row.arguments[index].kind == Kind::kInt && !is_descriptor &&
         std::ranges::none_of(row.arguments, is_counted_by_it);
}

bool can_be_extra(const Description& row) {
  using enum Action;
  return !row.has(kWaits) && !row.does(kExitThread, kExitProcess, kClone, kExec, kSigreturn);
}

long made_up_result(const Description& row, const Arguments& arguments) {
  if (row.does(Action::kRead, Action::kAccept)) return -EAGAIN;
  // Success would leave the follower with a descriptor, memory or output that it does not have.
  bool must_fail =
      row.has(kReturnsDescriptor) || (row.has(kChangesMappings) && row.result != Meaning::kPlain);
  for (const Argument& argument : row.arguments) {
    if (argument.kind == Kind::kData) return static_cast<long>(arguments[argument.link]);
    must_fail |= argument.kind >= Kind::kDataVector;
  }
  if (!must_fail) return 0;
  return row.paths.bits != 0 ? -ENOENT : -ENOSYS;
}

bool changes_context(const Description& row, const Arguments& arguments) {
  if (row.action == Action::kSetLimit) return sets_limit(row, arguments);
  if (row.action == Action::kCloseRange) return (arguments[2] & CLOSE_RANGE_UNSHARE) != 0;
  return row.has(kChangesContext);
}

}  // namespace interpose::syscalls

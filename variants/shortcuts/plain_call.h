// A call as a shortcut sees it, and whether it is plain enough for one.
#pragma once

#include <fcntl.h>

#include <utility>

#include "variants/call.h"
#include "variants/calls/proc_files.h"
#include "variants/descriptor_table.h"
#include "variants/mirrors.h"
#include "variants/own_pipes.h"

namespace variants {

// A row that the compiler knows, so that little is left of the code that reads it.
template <std::uint32_t kNumber, syscalls::Description kDescription>
struct KnownRow {
  static constexpr bool kIsKnown = true;
  static constexpr std::uint32_t number = kNumber;
  static constexpr syscalls::Description description = kDescription;

  // Calls `visit(index)` for each argument in `set`, until that returns false. Unlike a loop, this
  // is unrolled in time for the indexes to be constants.
  template <typename Visit>
  static bool all_of(syscalls::ArgumentSet set, Visit visit) {
    return [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
      return ((!set.contains(kIndex) || mostly(visit(kIndex))) && ...);
    }(std::make_index_sequence<description.arguments.size()>());
  }
};

// That of any call which has nothing but numbers to compare and to return.
struct RowOfNumbers {
  static constexpr bool kIsKnown = false;
  std::uint32_t number;
  const syscalls::Description& description;

  static bool fits(const syscalls::Description& row) {
    return mostly(row.where == syscalls::Where::kLeader) && mostly(row.in_memory.bits == 0) &&
           mostly(!row.has(syscalls::kReturnsDescriptor | syscalls::kWritesFile));
  }

  template <typename Visit>
  static bool all_of(syscalls::ArgumentSet set, Visit visit) {
    for (; set != set.end(); ++set) {
      if (!visit(*set)) return false;
    }
    return true;
  }
};

// In place of a Call, which is too large for the compiler to see through.
template <typename Row>
struct PlainCall : Row {
  syscalls::Arguments arguments() const { return arguments_in(replica.thread.registers); }
  std::uint64_t argument(std::size_t index) const { return arguments()[index]; }
  int integer(std::size_t index) const { return static_cast<int>(argument(index)); }
  std::uint64_t amount(std::size_t index) const {
    return this->description.amount(arguments(), index);
  }
  std::uint64_t amount_for(syscalls::Argument buffer) const {
    return this->description.amount_for(arguments(), buffer);
  }

  // These two are for what no RowOfNumbers is or has.
  bool is(std::uint32_t other) const { return Row::kIsKnown && this->number == other; }
  bool has(syscalls::Traits trait) const { return Row::kIsKnown && this->description.has(trait); }

  Replica& replica;
};

template <typename Row>
bool writes_to_mirror(const PlainCall<Row>& call) {
  return (call.has(syscalls::kWritesFile) || call.is(SYS_sendfile)) &&
         is_mirrored(call.replica, call.integer(0));
}

// Whether a handler would have nothing to add to the row. See calls/dispatch.cc.
template <typename Row>
bool is_plain(const PlainCall<Row>& call) {
  const auto is_ordinary = [&](std::size_t index) { return !may_be_in_proc(call.argument(index)); };
  if (Row::kIsKnown && !call.all_of(call.description.paths, is_ordinary)) return false;
  if (call.is(SYS_read) || call.is(SYS_pread64))
    return is_read_as_it_is(call.replica, call.integer(0));
  if (call.is(SYS_recvfrom))
    return (call.integer(3) & MSG_TRUNC) == 0 && is_read_as_it_is(call.replica, call.integer(0));
  if (call.is(SYS_openat)) {
    return (call.integer(2) & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY &&
           !(call.replica.follows() && has_piped_pointers());
  }
  if (call.is(SYS_epoll_pwait)) return call.argument(4) == 0;
  return !writes_to_mirror(call);
}

}  // namespace variants

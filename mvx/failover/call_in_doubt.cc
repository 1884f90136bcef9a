#include "mvx/failover/call_in_doubt.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include "interpose/syscalls/meanings.h"
#include "interpose/syscalls/table.h"
#include "mvx/failover/refusal.h"
#include "mvx/report/finding.h"

namespace mvx {
namespace {

namespace syscalls = interpose::syscalls;

bool is_harmless(const protocol::Entry& call) {
  using enum syscalls::Action;
  if (call.is_pseudo()) return true;
  const syscalls::Description& row = syscalls::describe(call.number, call.arguments);
  const auto value = [&](syscalls::Meaning meaning) {
    return row.value_of(meaning, call.arguments);
  };
  if (row.does(kMap, kProtect)) return true;
  if (row.does(kOpen)) return (value(syscalls::Meaning::kOpenFlags) & (O_EXCL | O_TRUNC)) == 0;
  if (row.does(kSeek))
    return value(syscalls::Meaning::kWhence) != SEEK_CUR || call.arguments[1] == 0;
  return !row.does(kRead, kListFolder) && !row.has(syscalls::kSensitive);
}

}  // namespace

std::optional<int> connection_in_doubt(const protocol::Entry& call,
                                       const ProcessState& process_state) {
  if (is_harmless(call)) return std::nullopt;
  const syscalls::Description& row = syscalls::describe(call.number, call.arguments);
  const int socket = row.descriptors.contains(0)
                         ? process_state.descriptor(static_cast<int>(call.arguments[0]))
                         : -1;
  int type = 0;
  socklen_t size = sizeof type;
  getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &size);
  if (type == SOCK_STREAM || type == SOCK_SEQPACKET) return socket;
  // A datagram may always be lost.
  if (type == SOCK_DGRAM && row.does(syscalls::Action::kRead)) return std::nullopt;
  throw Refusal(
      fmt::format("its call of {} may or may not have been made, and must not be made twice",
                  call_name(call.number)));
}

}  // namespace mvx

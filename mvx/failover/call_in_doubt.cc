#include "mvx/failover/call_in_doubt.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "interpose/syscalls/table.h"
#include "mvx/failover/refusal.h"
#include "mvx/report/finding.h"

namespace mvx {
namespace {

namespace syscalls = interpose::syscalls;

bool consumes(std::uint64_t number) {
  return number == SYS_read || number == SYS_readv || number == SYS_preadv2 ||
         number == SYS_recvfrom || number == SYS_recvmsg || number == SYS_recvmmsg;
}

bool is_harmless(const protocol::Entry& call) {
  switch (call.number) {
    case SYS_mmap:
    case SYS_mprotect:
      return true;
    case SYS_openat:
      return (call.arguments[2] & (O_EXCL | O_TRUNC)) == 0;
    case SYS_lseek:
      return static_cast<int>(call.arguments[2]) != SEEK_CUR || call.arguments[1] == 0;
    case SYS_getdents:
    case SYS_getdents64:
    case SYS_msgrcv:
    case SYS_mq_timedreceive:
    case SYS_semop:
    case SYS_semtimedop:
      return false;
    default:
      return call.number > UINT32_MAX ||
             (!consumes(call.number) &&
              !syscalls::describe(call.number, call.arguments).has(syscalls::kSensitive));
  }
}

}  // namespace

std::optional<int> connection_in_doubt(const protocol::Entry& call, const Estate& estate) {
  if (is_harmless(call)) return std::nullopt;
  const bool has_descriptor =
      (syscalls::describe(call.number, call.arguments).descriptors.bits & 1) != 0;
  const int socket = has_descriptor ? estate.descriptor(static_cast<int>(call.arguments[0])) : -1;
  int type = 0;
  socklen_t size = sizeof type;
  getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &size);
  if (type == SOCK_STREAM || type == SOCK_SEQPACKET) return socket;
  // A datagram may always be lost.
  if (type == SOCK_DGRAM && consumes(call.number)) return std::nullopt;
  throw Refusal(
      fmt::format("its call of {} may or may not have been made, and must not be made twice",
                  call_name(call.number)));
}

}  // namespace mvx

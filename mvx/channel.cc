#include "mvx/channel.h"

#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "mvx/error.h"

namespace mvx {
namespace {

bool is_well_formed(protocol::Message& message, protocol::Geometry geometry) {
  message.text.back() = '\0';
  const protocol::Divergence& divergence = message.divergence;
  return message.variant < geometry.variant_count && message.slot < geometry.slot_count &&
         divergence.kind <= protocol::DivergenceKind::kUnsupported &&
         divergence.history_size <= divergence.history.size() &&
         std::max(divergence.leader_bytes.size, divergence.follower_bytes.size) <=
             divergence.leader_bytes.bytes.size();
}

}  // namespace

Channel::Channel(protocol::Geometry geometry) : geometry_(geometry) {
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "cannot make a socket");
  ours_ = Descriptor(ends[0]);
  theirs_ = Descriptor(ends[1]);
  const int on = 1;
  setsockopt(ours_.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
}

std::optional<Received> Channel::receive() const {
  for (;;) {
    Received received{};
    iovec data{&received.message, sizeof received.message};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred)) + CMSG_LEN(sizeof(int))> control{};
    msghdr header{};
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
    const ssize_t size = recvmsg(ours_.get(), &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size <= 0) return std::nullopt;
    for (cmsghdr* part = CMSG_FIRSTHDR(&header); part != nullptr;
         part = CMSG_NXTHDR(&header, part)) {
      int value = 0;  // A ucred starts with the pid.
      std::memcpy(&value, CMSG_DATA(part), sizeof value);
      if (part->cmsg_type == SCM_RIGHTS) received.attached = Descriptor(value);
      if (part->cmsg_type == SCM_CREDENTIALS) received.sender = value;
    }
    if (size == sizeof received.message && is_well_formed(received.message, geometry_))
      return received;
  }
}

void send_descriptor(const Descriptor& socket, int descriptor) {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof descriptor)> control{};
  msghdr header{};
  header.msg_iov = &data;
  header.msg_iovlen = 1;
  header.msg_control = control.data();
  header.msg_controllen = control.size();
  cmsghdr* part = CMSG_FIRSTHDR(&header);
  part->cmsg_len = CMSG_LEN(sizeof descriptor);
  part->cmsg_level = SOL_SOCKET;
  part->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(part), &descriptor, sizeof descriptor);
  sendmsg(socket.get(), &header, MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace mvx

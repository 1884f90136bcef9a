#include "mvx/supervisor/channel.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

namespace mvx {
namespace {

bool is_well_formed(protocol::Message& message, protocol::Geometry geometry) {
  message.text.back() = '\0';
  protocol::Divergence& divergence = message.divergence;
  divergence.leader_path.back() = divergence.follower_path.back() = divergence.stream_name.back() =
      '\0';
  return message.slot < geometry.slot_count &&
         divergence.kind <= protocol::DivergenceKind::kUnsupported &&
         divergence.history_size <= divergence.history.size() &&
         std::max(divergence.leader_bytes.size, divergence.follower_bytes.size) <=
             divergence.leader_bytes.bytes.size();
}

}  // namespace

Channel::Channel(protocol::Geometry geometry, unsigned variant)
    : geometry_(geometry), variant_(variant) {
  auto [ours, theirs] = make_socket_pair();
  ours_ = std::move(ours);
  theirs_ = std::move(theirs);
  const int on = 1;
  setsockopt(ours_.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
}

bool Channel::receive(std::optional<Received>& result) const {
  Received& received = result.emplace();
  iovec data{&received.message, sizeof received.message};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred)) +
                                        CMSG_LEN(protocol::kDescriptorsPerBatch * sizeof(int))>
      control{};
  msghdr header{};
  header.msg_iov = &data;
  header.msg_iovlen = 1;
  header.msg_control = control.data();
  header.msg_controllen = control.size();
  const ssize_t size = recvmsg(ours_.get(), &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size < 0) {
    result.reset();
    return false;
  }
  for (cmsghdr* part = CMSG_FIRSTHDR(&header); part != nullptr; part = CMSG_NXTHDR(&header, part)) {
    std::vector<int> values((part->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(values.data(), CMSG_DATA(part), values.size() * sizeof(int));
    if (part->cmsg_type == SCM_RIGHTS)
      received.attached = std::vector<Descriptor>(values.begin(), values.end());
    if (part->cmsg_type == SCM_CREDENTIALS)
      received.sender = values.at(0);  // A ucred starts with it.
  }
  received.is_cut_short = (header.msg_flags & MSG_CTRUNC) != 0;
  if (size != sizeof received.message || received.message.variant != variant_ ||
      !is_well_formed(received.message, geometry_))
    result.reset();
  return size != 0;
}

bool Channel::has_ended() const {
  pollfd end{ours_.get(), 0, 0};
  int waiting = 0;
  return poll(&end, 1, 0) == 1 && ioctl(ours_.get(), FIONREAD, &waiting) == 0 && waiting == 0;
}

}  // namespace mvx

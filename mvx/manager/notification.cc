#include "mvx/manager/notification.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <climits>
#include <cstring>

namespace mvx {
namespace {

constexpr std::size_t kMostDescriptors = 253;  // In one message, by the kernel's limit.

struct Envelope {
  Envelope(char* text, std::size_t size) : data{text, size} {
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  iovec data;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred)) +
                                        CMSG_SPACE(kMostDescriptors * sizeof(int))> control{};
  msghdr header{};
};

}  // namespace

std::optional<Notification> Notification::receive(int socket) {
  Notification received{std::string(PIPE_BUF, '\0')};
  Envelope envelope(received.text.data(), received.text.size());
  msghdr& header = envelope.header;
  const ssize_t size = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size < 0) return std::nullopt;
  received.text.resize(size);
  for (cmsghdr* part = CMSG_FIRSTHDR(&header); part != nullptr; part = CMSG_NXTHDR(&header, part)) {
    std::vector<int> values((part->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(values.data(), CMSG_DATA(part), values.size() * sizeof(int));
    if (part->cmsg_type == SCM_RIGHTS)
      received.descriptors = std::vector<Descriptor>(values.begin(), values.end());
    if (part->cmsg_type == SCM_CREDENTIALS) received.sender = values.at(0);
  }
  return received;
}

void Notification::send(int socket) const {
  std::string copy = text;
  Envelope envelope(copy.data(), copy.size());
  const std::size_t size = descriptors.size() * sizeof(int);
  cmsghdr* part = CMSG_FIRSTHDR(&envelope.header);
  *part = {CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS};
  for (std::size_t i = 0; i < descriptors.size(); ++i) {
    const int number = descriptors[i].get();
    std::memcpy(CMSG_DATA(part) + i * sizeof number, &number, sizeof number);
  }
  envelope.header.msg_controllen = size != 0 ? CMSG_SPACE(size) : 0;
  sendmsg(socket, &envelope.header, MSG_NOSIGNAL);
}

void Notification::send_to_manager(const std::string& address) const {
  sockaddr_un name{.sun_family = AF_UNIX, .sun_path = {}};
  const std::size_t size = address.copy(name.sun_path, sizeof name.sun_path);
  if (address.starts_with('@')) name.sun_path[0] = '\0';
  const Descriptor connection(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  // A manager that does not listen must not hold up the run.
  const timeval limit{1, 0};
  setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  if (connection.valid() && connect(connection.get(), reinterpret_cast<const sockaddr*>(&name),
                                    offsetof(sockaddr_un, sun_path) + size) == 0)
    send(connection.get());
}

}  // namespace mvx

// One datagram of sd_notify's protocol, with the descriptors that come with it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "mvx/base/descriptor.h"

namespace mvx {

struct Notification {
  // Returns nothing if none is waiting. At the end of a connection, the text is empty.
  static std::optional<Notification> receive(int socket);

  void send(int socket) const;
  // `address` is a value of NOTIFY_SOCKET.
  void send_to_manager(const std::string& address) const;

  std::string text;
  std::vector<Descriptor> descriptors{};
  pid_t sender = 0;
};

}  // namespace mvx

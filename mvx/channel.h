// The coordinator's end of the socket that all monitors send to.
#pragma once

#include <optional>

#include "mvx/descriptor.h"
#include "variants/protocol/arena.h"
#include "variants/protocol/messages.h"

namespace mvx {

struct Received {
  protocol::Message message;
  Descriptor attached;
  pid_t sender = 0;  // From the kernel, unlike all that is in the message.
};

class Channel {
 public:
  explicit Channel(protocol::Geometry geometry);

  int descriptor() const { return ours_.get(); }
  int monitors_end() const { return theirs_.get(); }

  // The next well-formed message, if one is waiting. Its variant, slot and sizes are in range, and
  // its text ends.
  std::optional<Received> receive() const;

 private:
  protocol::Geometry geometry_;
  Descriptor ours_;
  Descriptor theirs_;
};

// Answers a follower's request, without ever blocking.
void send_descriptor(const Descriptor& socket, int descriptor);

}  // namespace mvx

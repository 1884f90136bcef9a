// The coordinator's end of the socket that all monitors send to.
#pragma once

#include <optional>
#include <vector>

#include "mvx/descriptor.h"
#include "variants/protocol/arena.h"
#include "variants/protocol/messages.h"

namespace mvx {

struct Received {
  // -1 if there is none.
  int first() const { return attached.empty() ? -1 : attached.front().get(); }
  Descriptor take_first() { return attached.empty() ? Descriptor() : std::move(attached.front()); }

  protocol::Message message;
  std::vector<Descriptor> attached;
  bool is_cut_short = false;  // mvx could not have all that was attached.
  pid_t sender = 0;           // From the kernel, unlike all that is in the message.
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
void send_descriptors(int socket, const std::vector<int>& descriptors);

}  // namespace mvx

// The coordinator's ends of the sockets that monitors send to. Each variant has its own, so that
// none can speak for another or keep it from being heard.
#pragma once

#include <sys/types.h>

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
  // The file of rings that comes with a request.
  int proof() const { return attached.size() > 1 ? attached[1].get() : -1; }

  protocol::Message message;
  std::vector<Descriptor> attached;
  bool is_cut_short = false;  // mvx could not have all that was attached.
  pid_t sender = 0;           // From the kernel, unlike all that is in the message.
};

class Channel {
 public:
  Channel(protocol::Geometry geometry, unsigned variant);

  int descriptor() const { return ours_.get(); }
  Descriptor take_monitors_end() { return std::move(theirs_); }

  // Reads one message, and returns false if none is waiting. `result` stays empty unless it is
  // well formed: its variant is this one, its slot and sizes are in range, and its text ends.
  bool receive(std::optional<Received>& result) const;
  // Whether all that had the other end have gone, and left nothing to read.
  bool has_ended() const;

 private:
  protocol::Geometry geometry_;
  unsigned variant_;
  Descriptor ours_;
  Descriptor theirs_;
};

// Answers a request, without ever blocking.
void send_descriptors(int socket, const std::vector<int>& descriptors);

}  // namespace mvx

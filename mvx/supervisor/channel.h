// The coordinator's ends of the sockets that monitors send to. Each variant has its own, so that
// none can speak for another or keep it from being heard.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "mvx/base/shared_file.h"
#include "mvx/base/system.h"
#include "variants/protocol/messages.h"

namespace mvx {

struct Received {
  unsigned variant() const { return message.variant; }
  std::string text() const { return message.text.data(); }
  // The first attached descriptor, or -1 if there is none.
  int first() const { return attached.empty() ? -1 : attached.front().get(); }
  Descriptor take_first() { return attached.empty() ? Descriptor() : std::move(attached.front()); }
  // A request brings a socket for the reply, and then the sender's file of rings as proof of which
  // process it is.
  void reply(const std::vector<int>& descriptors) const { send_descriptors(first(), descriptors); }
  int proof() const { return attached.size() > 1 ? attached[1].get() : -1; }

  protocol::Message message;
  std::vector<Descriptor> attached;
  bool is_cut_short = false;  // mvx was too short of descriptors to take all that was attached.
  pid_t sender = 0;           // The kernel vouches for this, unlike all that is in the message.
  std::uint32_t process_slot = 0;  // The sender's, if mvx knows that process.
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

}  // namespace mvx

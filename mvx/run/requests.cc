// Which descriptors the coordinator gives to whom. A process that asks may have been hijacked, and
// may have fewer privileges than the rest of the program. So it gets only what it has a right to.
#include <fcntl.h>
#include <fmt/format.h>

#include "mvx/run/coordinator.h"

namespace mvx {

using protocol::Topic;

// These may come from a process that mvx does not know yet. Returns false for any other message.
bool Coordinator::serve_descriptors(Received& received) {
  const protocol::Message& message = received.message;
  const protocol::Handover& handover = arena_.run().handover;
  const bool leads = message.variant == leader();
  if (message.topic == Topic::kFetchArena) {
    if (leads) guards_.note_change();  // Each new monitor asks.
    const bool as_leader = leads || (handover.phase() >= protocol::Phase::kInherit &&
                                     message.variant == handover.heir);
    arena_.send_parts(received.first(), message.variant, as_leader);
    if (message.index != 0) {
      send_descriptors(
          received.first(),
          {arena_.rings().reopen(received.proof(), as_leader ? O_RDWR : O_RDONLY).get()});
    }
  } else if (message.topic == Topic::kFetchRings) {
    // A process that has been made from the recording has nothing to show.
    const Descriptor rings = leads ? arena_.rings().make(message.slot, received.proof())
                             : is_joining(message.variant)
                                 ? arena_.rings().of_thread(message.slot, O_RDONLY)
                                 : arena_.rings().of_child(message.slot, received.proof());
    send_descriptors(received.first(), {rings.get()});
  } else if (message.topic == Topic::kFetchLabel && leads) {
    const std::string path = fmt::format("/proc/{}/attr/current", message.index);
    send_descriptors(received.first(),
                     {Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)).get()});
  } else {
    return false;
  }
  return true;
}

void Coordinator::serve_follower(const Received& received, ProcessId sender) {
  const protocol::Message& message = received.message;
  // The leader's process that it goes by is in the past then.
  const bool is_replayed = playback_ || is_joining(sender.variant);
  if (!is_replayed && !arena_.rings().belongs_to(sender.slot, received.proof())) return;
  const protocol::RingSlot& leaders = arena_.ring(sender.slot);
  if (message.topic == Topic::kFetchFile &&
      (is_replayed || leaders.files_seen.has(message.index))) {
    send_descriptors(received.first(), {files_.known_file(message.index)});
  } else if (message.topic == Topic::kFetchMirror &&
             (is_replayed || leaders.mirrors_seen.has(message.index))) {
    send_descriptors(received.first(),
                     {files_.mirror(sender.variant, message.index, message.generation)});
  } else if (message.topic == Topic::kFetchPrivateCopy &&
             (arena_.run().loose >> sender.variant & 1) != 0) {
    send_descriptors(received.first(),
                     {files_.private_copy(sender.variant, message.text.data()).get()});
  }
}

}  // namespace mvx

#include "mvx/supervisor/dispatcher.h"

#include <ranges>

namespace mvx {

Descriptor Dispatcher::open_channel(unsigned variant) {
  if (auto earlier = channels_.extract(variant)) loop_.forget(earlier.mapped().descriptor());
  Channel& channel = channels_.try_emplace(variant, arena_.geometry(), variant).first->second;
  loop_.watch(channel.descriptor(), [this, &channel, variant] {
    read(variant);
    if (channel.has_ended()) loop_.forget(channel.descriptor());
  });
  return channel.take_monitors_end();
}

void Dispatcher::read_all() {
  for (const auto& [variant, channel] : channels_) read(variant);
}

void Dispatcher::read(unsigned variant) {
  // A socket holds fewer messages than this. The bound keeps a variant that never stops sending
  // from holding up the others.
  constexpr int kMostAtOnce = 256;
  if (!channels_.contains(variant)) return;  // The leader of a replay is a file.
  std::optional<Received> received;
  for (int count = 0; count < kMostAtOnce && channels_.at(variant).receive(received); ++count) {
    // A follower's message may refer to one that the leader has sent earlier.
    if (variant != arena_.run().leader) {
      read(arena_.run().leader);
      before_follower_();
    }
    if (received) dispatch(*received);
  }
}

void Dispatcher::dispatch(Received& received) const {
  const std::optional<ProcessId> sender = processes_.find(received.sender);
  const bool is_known = sender && sender->variant == received.variant();
  if (is_known) received.process_slot = sender->slot;
  const From role = received.variant() == arena_.run().leader ? From::kLeader : From::kFollower;
  for (const auto& [topic, from, handler] : std::views::reverse(routes_)) {
    if (topic == received.message.topic &&
        (from == From::kAnyone || (is_known && (from == From::kVariant || from == role))))
      handler(received);
  }
}

}  // namespace mvx

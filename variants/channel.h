// The monitor's end of the socket to the coordinator.
#pragma once

#include <string_view>

#include "variants/protocol/messages.h"
#include "variants/replica.h"

namespace variants {

protocol::Message make_message(const Replica& sender, protocol::Topic topic,
                               std::string_view text = {});

// Returns false if `descriptor` could not be attached. Ends the process if mvx is gone.
bool send(const Replica& sender, const protocol::Message& message, int descriptor = -1);

bool send_all(const Replica& sender, const protocol::Message& message,
              std::span<const int> descriptors);

// Also waits until the coordinator has dealt with it.
void ask(Replica& sender, const protocol::Message& message, int descriptor = -1);

// For a follower: returns the descriptor that the coordinator answers with.
int fetch(const Replica& sender, const protocol::Message& message);
void fetch_all(const Replica& sender, const protocol::Message& message, std::span<int> descriptors);

// Has the leader tell the user something, which the coordinator does once.
void notify(const Replica& sender, protocol::Notice notice, std::string_view text = {});

}  // namespace variants

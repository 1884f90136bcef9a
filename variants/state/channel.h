// The monitor's end of the socket to the coordinator.
#pragma once

#include <sys/resource.h>

#include <optional>
#include <span>
#include <string_view>

#include "variants/protocol/messages.h"
#include "variants/state/replica.h"

namespace variants {

[[gnu::noinline]] Message make_message(const Replica& sender, Topic topic,
                                       std::string_view text = {});

// For a topic that is about the thing with this number.
inline Message make_message(const Replica& sender, Topic topic, std::uint64_t index,
                            std::uint32_t generation = 0) {
  Message message = make_message(sender, topic);
  message.index = index;
  message.generation = generation;
  return message;
}

// Returns false if `descriptor` could not be attached. Ends the process if mvx is gone.
bool send(const Replica& sender, const Message& message, int descriptor = -1);

bool send_all(const Replica& sender, const Message& message, std::span<const int> descriptors);

// Also waits until the coordinator has dealt with it.
[[gnu::noinline]] void ask(Replica& sender, const Message& message, int descriptor = -1);

// The descriptors with which the coordinator answers a request.
class Answer {
 public:
  explicit Answer(const Message& request);
  // One that it has given in advance.
  explicit Answer(int socket) : socket_(socket) {}
  Answer(const Answer&) = delete;
  Answer& operator=(const Answer&) = delete;
  ~Answer();

  // Takes those of its next message. Returns false unless they are just that many.
  bool take(std::span<int> descriptors) const;
  // -1 if there is none.
  int take() const;

 private:
  int socket_ = -1;
  std::optional<rlimit> own_limit_;
};

// Each of these two ends the process if the coordinator does not answer with the descriptors.
int fetch(const Message& request);
void fetch_all(const Message& request, std::span<int> descriptors);

// Has the leader tell the user something, which the coordinator does once.
void notify(const Replica& sender, protocol::Notice notice, std::string_view text = {});

}  // namespace variants

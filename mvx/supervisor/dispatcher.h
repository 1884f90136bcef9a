// Reads the monitors' messages from each variant's channel, and passes them to handlers by topic.
#pragma once

#include "mvx/arena/shared_arena.h"
#include "mvx/process/process_table.h"
#include "mvx/supervisor/channel.h"

namespace mvx {

// Whose messages a handler takes. The kernel says which process has sent a message.
enum class From {
  kLeader,
  kFollower,
  kVariant,  // Either of those.
  kAnyone,   // Also a process that mvx does not know, such as a new child or a keeper.
};

class Dispatcher {
 public:
  using Handler = std::function<void(Received&)>;

  // `before_follower` is called before each message of a follower's is handled.
  Dispatcher(EventLoop& loop, const SharedArena& arena, const ProcessTable& processes,
             std::function<void()> before_follower)
      : loop_(loop),
        arena_(arena),
        processes_(processes),
        before_follower_(std::move(before_follower)) {}

  // A message goes to all handlers that take it, the newest first.
  void on(protocol::Topic topic, From from, Handler handler) {
    routes_.push_back({topic, from, std::move(handler)});
  }

  // Gives a variant a new channel, and returns the monitors' end of it.
  Descriptor open_channel(unsigned variant);
  bool has_ended(unsigned variant) const { return channels_.at(variant).has_ended(); }

  // Handles all that has been sent so far.
  void read_all();

 private:
  struct Route {
    protocol::Topic topic;
    From from;
    Handler handler;
  };

  void read(unsigned variant);
  void dispatch(Received& received) const;

  EventLoop& loop_;
  const SharedArena& arena_;
  const ProcessTable& processes_;
  std::function<void()> before_follower_;
  std::map<unsigned, Channel> channels_;
  std::vector<Route> routes_;
};

}  // namespace mvx

// How another mvx command finds and talks to a live run.
//
// A run listens on an abstract Unix socket, which needs no writable folder and is gone when the run
// is, however it ends. Such a socket has no permissions, so each side checks who the other is.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "mvx/base/descriptor.h"
#include "mvx/base/event_loop.h"
#include "mvx/base/json.h"

namespace mvx {

// Returns what is wrong with a name, or nothing.
std::string check_run_name(const std::string& name);

class ControlServer {
 public:
  struct Request {
    // May be called once, now or later.
    void answer(const std::string& text) const;

    Json body;
    Descriptor client;
  };
  using Handler = std::function<void(Request)>;

  // Throws if the user has a live run of that name. Without a name the run gets mvx's pid.
  ControlServer(EventLoop& loop, const std::string& name, Handler handler);

  const std::string& name() const { return name_; }
  // The run goes on as PID.lingering, which commands without --name take only if there is no other.
  void give_up_name();

 private:
  struct Client {
    Descriptor socket;
    std::string text;  // Its request so far.
  };

  void listen_as(const std::string& name, std::string_view ending);
  void accept_client();
  void read_request(int client);

  EventLoop& loop_;
  std::string name_;
  Descriptor listener_;
  // An epoll set of the listener, for the loop to watch. io_uring keeps what it polls open until
  // some time after the process has ended, which would keep the name taken. epoll does not.
  Descriptor arrivals_;
  Handler handler_;
  std::map<int, Client> clients_;  // Those that have yet to send their request.
};

class ControlClient {
 public:
  // Finds the run with that name, or else the only one. Throws if there is no such run.
  explicit ControlClient(const std::string& name);
  // The runs with that name, or else all. Root gets those of others if it has none of its own.
  static std::vector<ControlClient> find_all(const std::string& name);

  uid_t owner() const { return owner_; }
  const std::string& name() const { return name_; }

  // Nothing if the run has ended.
  std::optional<std::string> ask(const Json& request) const;
  std::optional<std::string> status() const { return ask({{"command", "status"}}); }

 private:
  ControlClient(uid_t owner, std::string name) : owner_(owner), name_(std::move(name)) {}

  uid_t owner_ = 0;
  std::string name_;
};

}  // namespace mvx

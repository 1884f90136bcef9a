// The run's end of the control socket. It carries out `mvx status`, `kill` and `drop`, and any
// command that another feature adds.
#pragma once

#include "mvx/control/socket.h"
#include "mvx/supervisor/supervisor.h"

namespace mvx {

class Commands : public Feature {
 public:
  // Gets the request, and may add to the answer. What it throws goes to the client as the error. It
  // is called between two waits of the main loop, so it may run the event loop itself.
  using Handler = std::function<void(const Json& request, Json& answer)>;

  explicit Commands(Supervisor& supervisor);

  void add(const std::string& command, Handler handler) { handlers_[command] = std::move(handler); }
  void give_up_name() { server_.give_up_name(); }
  // The id of the variant that a request is about. Throws unless that is a live follower.
  unsigned follower_in(const Json& request) const;

 private:
  unsigned variant_in(const Json& request) const;
  void on_request(ControlServer::Request request);
  void after_events() override;
  void describe_run(Json& run) const override { run["name"] = name_; }

  ControlServer server_;
  const std::string name_ = server_.name();
  std::map<std::string, Handler> handlers_;
  std::deque<ControlServer::Request> requests_;
};

// Adds the feature that gives up the run's name once its main process has ended.
void add_main_process_watch(Supervisor& supervisor, Commands& commands);
// Adds the one that says whether each follower is in step.
void add_pace_watch(Supervisor& supervisor);

}  // namespace mvx

#include "mvx/manager/notify_relay.h"

#include <sys/un.h>

#include <sstream>

#include "mvx/manager/notification.h"

namespace mvx {
namespace {

constexpr std::string_view kVariable = "NOTIFY_SOCKET=";

// Returns the socket's address, which the kernel chooses.
std::string listen_for_notifications(const Descriptor& socket) {
  const int on = 1;
  setsockopt(socket.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
  sockaddr_un name{.sun_family = AF_UNIX, .sun_path = {}};
  auto* address = reinterpret_cast<sockaddr*>(&name);
  check(bind(socket.get(), address, sizeof name.sun_family), "cannot listen for notifications");
  socklen_t size = sizeof name;
  getsockname(socket.get(), address, &size);
  return "@" + std::string(name.sun_path + 1, size - offsetof(sockaddr_un, sun_path) - 1);
}

// mvx stays the main process, since the leader's may change.
std::string without_claim(const std::string& text, pid_t first) {
  std::string kept;
  std::istringstream lines(text);
  const bool claims = (text + '\n').find(fmt::format("MAINPID={}\n", first)) != std::string::npos;
  for (std::string line; claims && std::getline(lines, line);) {
    if (!line.starts_with("MAINPID")) kept += line + '\n';
  }
  return claims ? kept : text;
}

class NotifyRelay : public Feature {
 public:
  NotifyRelay(Supervisor& supervisor, std::string& variable, int front)
      : Feature(supervisor),
        manager_(variable.substr(kVariable.size())),
        front_(front),
        socket_(check(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "cannot make a socket")) {
    variable = fmt::format("{}{}", kVariable, listen_for_notifications(socket_));
    supervisor.loop.watch(socket_.get(), [this] { relay(); });
  }

 private:
  bool on_process_end(ProcessId process, std::optional<int> /*status*/) override {
    relay(process.variant == supervisor_.leader() ? process.pid : 0);
    return false;
  }

  // Anyone can send to the socket, so only the leader's processes count, with one that has just
  // ended.
  void relay(pid_t ended = 0) {
    while (std::optional<Notification> message = Notification::receive(socket_.get())) {
      const std::optional<ProcessId> sender = processes_.find(message->sender);
      const bool is_leaders =
          sender ? sender->variant == supervisor_.leader() : message->sender == ended;
      const bool is_first = message->sender == supervisor_.variants[supervisor_.leader()].first_pid;
      message->text = without_claim(message->text, supervisor_.variants.front().first_pid);
      if (!is_leaders || message->text.empty() || message->text.find('\0') != std::string::npos)
        continue;
      const bool is_detached = front_ >= 0;
      is_first != is_detached ? message->send_to_manager(manager_)
                              : message->send(is_detached ? front_ : start_messenger());
    }
  }

  // The manager has to find a sender alive, so the messenger stays until mvx ends.
  int start_messenger() {
    if (messenger_.valid()) return messenger_.get();
    auto [ours, theirs] = make_socket_pair();
    if (fork() == 0) {
      pollfd source{dup2(theirs.get(), 0), POLLIN, 0};
      close_range(1, ~0U, 0);
      while (poll(&source, 1, -1) >= 0) {
        const std::optional<Notification> message = Notification::receive(source.fd);
        if (message && message->text.empty()) break;
        if (message) message->send_to_manager(manager_);
      }
      _exit(0);
    }
    messenger_ = std::move(ours);
    return messenger_.get();
  }

  std::string manager_;
  int front_;
  Descriptor socket_;
  Descriptor messenger_;
};

}  // namespace

void add_notify_relay(Supervisor& supervisor, int front) {
  std::vector<std::string>& environment = supervisor.origin.environment;
  const auto variable = std::ranges::find_if(environment, [](const std::string& text) {
    return text.starts_with(kVariable) && text.find_first_of("/@") == kVariable.size();
  });
  if (variable != environment.end()) supervisor.add<NotifyRelay>(*variable, front);
}

}  // namespace mvx

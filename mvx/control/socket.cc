#include "mvx/control/socket.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>

#include "mvx/base/error.h"
#include "mvx/base/proc.h"

namespace mvx {
namespace {

constexpr std::size_t kMaxNameLength = 48;
constexpr std::size_t kLongestRequest = std::size_t{8}
                                        << 20;  // A rules file may grow sixfold in JSON.
constexpr std::string_view kLingeringEnding = ".lingering";
constexpr int kAnswerSeconds = 10;
constexpr int kActionSeconds = 90;

// An address is this, the owner's uid, a slash and the name. Runs that are started with another
// MVX_SCOPE do not see each other.
std::string address_prefix() {
  const char* scope = getenv("MVX_SCOPE");
  return scope != nullptr ? fmt::format("mvx-{:x}/", std::hash<std::string_view>()(scope)) : "mvx/";
}

std::string address_of(uid_t owner, const std::string& name) {
  return fmt::format("{}{}/{}", address_prefix(), owner, name);
}

// Calls bind or connect.
bool attach(int (*call)(int, const sockaddr*, socklen_t), const Descriptor& socket,
            const std::string& address) {
  sockaddr_un name{.sun_family = AF_UNIX, .sun_path = {}};
  const std::size_t size = address.copy(name.sun_path + 1, sizeof name.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&name),
              offsetof(sockaddr_un, sun_path) + 1 + size) == 0;
}

ucred peer_of(const Descriptor& connection) {
  ucred peer{.pid = 0, .uid = static_cast<uid_t>(-1), .gid = 0};
  socklen_t size = sizeof peer;
  getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

struct LiveRun {
  uid_t owner;
  std::string name;

  auto operator<=>(const LiveRun&) const = default;
};

std::set<LiveRun> list_runs() {
  const std::string marker = " @" + address_prefix();
  std::set<LiveRun> runs;
  std::ifstream sockets("/proc/net/unix");
  for (std::string line; std::getline(sockets, line);) {
    const std::size_t at = line.find(marker);
    if (at == std::string::npos) continue;
    char* rest = nullptr;
    const auto owner = static_cast<uid_t>(std::strtoul(&line[at + marker.size()], &rest, 10));
    if (*rest == '/' && check_run_name(rest + 1).empty()) runs.insert({owner, rest + 1});
  }
  return runs;
}

// A sandboxed process of the program must not send commands, since `mvx join` would start any
// program outside its sandbox. All of the program's processes descend from mvx, which adopts their
// orphans.
bool is_in_sandbox_of_program(const ucred& peer) {
  std::optional<pid_t> ancestor = peer.pid;
  while (ancestor > 1 && ancestor != getpid()) ancestor = parent_of(*ancestor);
  if (ancestor != getpid()) return false;
  auto theirs = read_status(peer.pid);
  auto ours = read_status(getpid());
  return std::ranges::any_of(std::array{"Seccomp_filters", "NoNewPrivs", "CapPrm"},
                             [&](const char* label) { return theirs[label] != ours[label]; });
}

}  // namespace

std::string check_run_name(const std::string& name) {
  const auto is_allowed = [](unsigned char character) {
    return std::isalnum(character) != 0 ||
           std::string_view("._-@:+").find(character) != std::string_view::npos;
  };
  if (!name.empty() && name.size() <= kMaxNameLength && std::ranges::all_of(name, is_allowed))
    return {};
  return fmt::format("a name has 1 to {} letters, digits or characters from ._-@:+",
                     kMaxNameLength);
}

ControlServer::ControlServer(EventLoop& loop, const std::string& name, Handler handler)
    : loop_(loop),
      arrivals_(check(epoll_create1(EPOLL_CLOEXEC), "cannot watch the control socket")),
      handler_(std::move(handler)) {
  listen_as(name, "");
  loop.watch(arrivals_.get(), [this] { accept_client(); });
}

void ControlServer::listen_as(const std::string& name, std::string_view ending) {
  Descriptor listener(check(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                            "cannot make a socket"));
  std::string chosen = name.empty() ? fmt::format("{}{}", getpid(), ending) : name;
  // A pid is unique only in its own namespace.
  for (int twin = 2; !attach(bind, listener, address_of(geteuid(), chosen)); ++twin) {
    if (errno != EADDRINUSE) throw_errno("cannot make the control socket");
    if (!name.empty()) throw Error("you already have a run named {}", name);
    chosen = fmt::format("{}-{}{}", getpid(), twin, ending);
  }
  check(listen(listener.get(), SOMAXCONN), "cannot listen on the control socket");
  epoll_event readable{.events = EPOLLIN, .data = {}};
  check(epoll_ctl(arrivals_.get(), EPOLL_CTL_ADD, listener.get(), &readable),
        "cannot watch the control socket");
  listener_ = std::move(listener);
  name_ = chosen;
}

void ControlServer::give_up_name() { listen_as("", kLingeringEnding); }

void ControlServer::accept_client() {
  Descriptor client(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  const ucred peer = peer_of(client);
  if ((peer.uid != geteuid() && peer.uid != 0) || is_in_sandbox_of_program(peer)) return;
  loop_.watch(client.get(), [this, number = client.get()] { read_request(number); });
  const int number = client.get();
  clients_[number].socket = std::move(client);
}

// A request is one object, as to_text() spells it.
void ControlServer::read_request(int client) {
  std::string& text = clients_.at(client).text;
  std::array<char, 65536> piece;
  const ssize_t size = read(client, piece.data(), piece.size());
  if (size < 0 && errno == EAGAIN) return;
  text.append(piece.data(), std::max<ssize_t>(size, 0));
  if (size > 0 && text.starts_with("{\n") && !text.ends_with("\n}\n") &&
      text.size() < kLongestRequest)
    return;
  loop_.forget(client);
  Json body = Json::parse(text, nullptr, false);
  Request request{std::move(body), std::move(clients_.extract(client).mapped().socket)};
  if (request.body.is_object()) handler_(std::move(request));
}

// The run waits only briefly for a client that does not take a long answer.
void ControlServer::Request::answer(const std::string& text) const {
  const timeval limit{0, 200'000};
  setsockopt(client.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  fcntl(client.get(), F_SETFL, 0);
  send(client.get(), text.data(), text.size(), MSG_NOSIGNAL);
}

std::vector<ControlClient> ControlClient::find_all(const std::string& name) {
  std::set<LiveRun> runs = list_runs();
  std::erase_if(runs, [&](const LiveRun& run) { return !name.empty() && run.name != name; });
  const auto is_foreign = [](const LiveRun& run) { return run.owner != geteuid(); };
  if (geteuid() != 0 || !std::ranges::all_of(runs, is_foreign)) std::erase_if(runs, is_foreign);
  std::vector<ControlClient> clients;
  clients.reserve(runs.size());
  for (const LiveRun& run : runs) clients.push_back({run.owner, run.name});
  return clients;
}

ControlClient::ControlClient(const std::string& name) {
  std::vector<ControlClient> runs = find_all(name);
  const auto lingers = [](const ControlClient& run) {
    return run.name().ends_with(kLingeringEnding);
  };
  if (!std::ranges::all_of(runs, lingers)) std::erase_if(runs, lingers);
  if (runs.empty())
    throw Error(name.empty() ? "you have no live run"
                             : fmt::format("you have no live run named {}", name));
  if (runs.size() > 1) {
    std::vector<std::string> names;
    names.reserve(runs.size());
    for (const ControlClient& run : runs) names.push_back(run.name());
    throw Error("there are several live runs, so give --name: {}", fmt::join(names, ", "));
  }
  *this = runs.front();
}

std::optional<std::string> ControlClient::ask(const Json& request) const {
  const Descriptor connection(
      check(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "cannot make a socket"));
  const timeval limit{request.at("command") == "status" ? kAnswerSeconds : kActionSeconds, 0};
  setsockopt(connection.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  if (!attach(connect, connection, address_of(owner_, name_))) return std::nullopt;
  if (peer_of(connection).uid != owner_)
    throw Error("another user's process is posing as that run");
  const std::string text = to_text(request);
  if (text.size() > kLongestRequest) throw Error("the command is too long to send to the run");
  send(connection.get(), text.data(), text.size(), MSG_NOSIGNAL);

  std::string answer;
  std::array<char, 4096> buffer{};
  ssize_t size = 0;
  while ((size = read(connection.get(), buffer.data(), buffer.size())) > 0)
    answer.append(buffer.data(), size);
  if (size < 0 && errno == EAGAIN) throw Error("the run does not answer; is it stopped?");
  return answer.empty() ? std::nullopt : std::optional(answer);
}

}  // namespace mvx

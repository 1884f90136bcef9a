#include "mvx/manager/front.h"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <csignal>

#include "mvx/base/file.h"
#include "mvx/manager/notification.h"
#include "mvx/process/addressed_variables.h"

namespace mvx {
namespace {

// With this, and then a status as from wait, the coordinator tells the front to end. It starts with
// a NUL, which no notification may hold.
constexpr std::string_view kEnd{"\0end ", 5};

[[noreturn]] void end_like(int status) { _exit(pass_on(Ending::like_process(status))); }

void pass_signals(int signals, pid_t coordinator) {
  for (signalfd_siginfo info{}; read(signals, &info, sizeof info) == sizeof info;) {
    const auto signal = static_cast<int>(info.ssi_signo);
    // A terminal signals the whole group.
    if (signal != SIGCHLD && info.ssi_code != SI_KERNEL) kill(coordinator, signal);
  }
}

[[noreturn]] void stay_in_front(pid_t coordinator, int given_connection) {
  const char* manager = getenv("NOTIFY_SOCKET");
  // The other end of a pipe has to see it when the program closes its own.
  const int connection = dup2(given_connection, 0);
  close_range(1, ~0U, 0);
  sigset_t all;
  sigfillset(&all);
  std::array<pollfd, 2> sources = {
      {{connection, POLLIN, 0}, {signalfd(-1, &all, SFD_NONBLOCK), POLLIN, 0}}};
  for (;;) {
    poll(sources.data(), sources.size(), -1);
    pass_signals(sources[1].fd, coordinator);
    const std::optional<Notification> message = Notification::receive(connection);
    if (!message) continue;
    if (message->text.starts_with(kEnd)) end_like(std::stoi(message->text.substr(kEnd.size())));
    if (message->text.empty()) break;
    if (manager != nullptr) message->send_to_manager(manager);
  }
  int status = 0;
  waitpid(coordinator, &status, 0);
  end_like(status);
}

void take_over_variables(pid_t front) {
  std::vector<std::string> environment;
  for (char** variable = environ; *variable != nullptr; ++variable)
    environment.emplace_back(*variable);
  readdress(environment, front, getpid());
  for (std::size_t i = 0; i < environment.size(); ++i) {
    if (environment[i] != environ[i]) environ[i] = strdup(environment[i].c_str());
  }
}

class Detaching : public Feature {
 public:
  Detaching(Supervisor& supervisor, int front) : Feature(supervisor), front_(front) {}

 private:
  // If nothing is left, the front waits for mvx's own end, which may have more to say.
  void after_events() override {
    const std::optional<int>& status = supervisor_.first_status();
    if (is_detached_ || !status) return;
    supervisor_.messages.read_all();
    const std::vector<pid_t> pids = processes_.pids(supervisor_.leader());
    const pid_t first = supervisor_.variants[supervisor_.first_leader].first_pid;
    if (std::ranges::all_of(pids, [&](pid_t pid) { return pid == first; })) return;
    is_detached_ = true;
    prctl(PR_SET_PDEATHSIG, 0);
    setsid();
    // Whoever reads from a pipe would wait for the end of the run.
    if (S_ISFIFO(status_of(STDERR_FILENO).st_mode))
      dup2(Descriptor(open("/dev/null", O_WRONLY | O_CLOEXEC)).get(), STDERR_FILENO);
    Notification{fmt::format("{}{}", kEnd, *status)}.send(front_);
  }

  int front_;
  bool is_detached_ = false;
};

}  // namespace

int split_off_front() {
  auto [fronts, coordinators] = make_socket_pair();
  sigset_t all;
  sigset_t given;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &given);
  const pid_t front = getpid();
  const pid_t child = check(fork(), "cannot detach");
  if (child != 0) stay_in_front(child, fronts.get());
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != front) _exit(kFailureStatus);
  sigprocmask(SIG_SETMASK, &given, nullptr);
  take_over_variables(front);
  return check(fcntl(coordinators.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "cannot detach");
}

void add_detaching(Supervisor& supervisor, int front) {
  if (front >= 0) supervisor.add<Detaching>(front);
}

}  // namespace mvx

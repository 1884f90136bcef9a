#include "mvx/triage/pool.h"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "mvx/base/system.h"

namespace mvx::triage {
namespace {

// The messages are in CBOR, whose strings may hold any bytes.
bool send_json(const Descriptor& socket, const Json& value) {
  const std::vector<std::uint8_t> bytes = Json::to_cbor(value);
  return send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

// Returns null once the other end is gone.
Json receive_json(const Descriptor& socket) {
  const ssize_t size = recv(socket.get(), nullptr, 0, MSG_PEEK | MSG_TRUNC);
  if (size <= 0) return nullptr;
  std::vector<std::uint8_t> bytes(size);
  recv(socket.get(), bytes.data(), bytes.size(), 0);
  return Json::from_cbor(bytes);
}

[[noreturn]] void serve(const Descriptor& socket, const std::function<Pool::Work()>& make_work) {
  try {
    const Pool::Work work = make_work();
    for (Json job; !(job = receive_json(socket)).is_null() && send_json(socket, work(job));) {
    }
  } catch (const std::exception& error) {
    say(error.what());
  }
  _exit(0);
}

}  // namespace

Pool::Pool(unsigned size, const std::function<Work(unsigned)>& make_work) {
  sigset_t endings;
  sigset_t earlier;
  sigemptyset(&endings);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&endings, signal);
  }
  sigprocmask(SIG_BLOCK, &endings, &earlier);
  signals_ = Descriptor(check(signalfd(-1, &endings, SFD_CLOEXEC), "cannot make a signalfd"));
  for (unsigned number = 0; number < size; ++number) {
    auto [ours, theirs] = make_socket_pair();
    const pid_t pid = check(fork(), "cannot start a worker");
    if (pid == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      setpgid(0, 0);  // What the terminal sends is for the parent to act on.
      sigprocmask(SIG_SETMASK, &earlier, nullptr);
      ours = {};
      workers_.clear();
      serve(theirs, std::bind_front(make_work, number));
    }
    workers_.push_back({pid, std::move(ours)});
  }
}

Pool::~Pool() {
  for (const Worker& worker : workers_) kill(worker.pid, SIGKILL);
  for (const Worker& worker : workers_) waitpid(worker.pid, nullptr, 0);
}

int Pool::run(const std::function<Json()>& next_job,
              const std::function<void(const Json&, const Json&)>& on_result) {
  for (;;) {
    std::vector<pollfd> events;
    for (Worker& worker : workers_) {
      if (worker.job.is_null() && !(worker.job = next_job()).is_null())
        send_json(worker.socket, worker.job);
      events.push_back({worker.job.is_null() ? -1 : worker.socket.get(), POLLIN, 0});
    }
    if (std::ranges::count(events, -1, &pollfd::fd) == std::ssize(events)) return 0;
    events.push_back({signals_.get(), POLLIN, 0});
    poll(events.data(), events.size(), -1);
    if (signalfd_siginfo info{};
        events.back().revents != 0 && read(signals_.get(), &info, sizeof info) > 0)
      return static_cast<int>(info.ssi_signo);
    for (std::size_t i = 0; i < workers_.size(); ++i) {
      if (events[i].revents == 0) continue;
      const Json result = receive_json(workers_[i].socket);
      if (result.is_null()) throw Error("a worker has died");
      on_result(std::exchange(workers_[i].job, nullptr), result);
    }
  }
}

}  // namespace mvx::triage

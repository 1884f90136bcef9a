#include "variants/protocol/turn.h"

#include <unistd.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <fstream>
#include <future>
#include <string>
#include <thread>

namespace protocol {
namespace {

using namespace std::chrono_literals;

// A thread that has fallen asleep waiting for a ticket.
class Sleeper {
 public:
  Sleeper(TicketOrder& order, Ticket ticket)
      : done_(std::async(std::launch::async, [this, &order, ticket] {
          tid_ = gettid();
          order.await(ticket);
        })) {
    while (!is_in_futex()) std::this_thread::yield();
  }

  void signal(int number) const { tgkill(getpid(), tid_, number); }
  bool wakes() const { return done_.wait_for(20s) == std::future_status::ready; }

 private:
  bool is_in_futex() const {
    long call = 0;
    std::ifstream("/proc/self/task/" + std::to_string(tid_) + "/syscall") >> call;
    return call == SYS_futex;
  }

  std::atomic<pid_t> tid_ = 0;
  std::future<void> done_;
};

std::atomic<bool> is_held = false;

void hold(int /*signal*/) {
  for (is_held = true; is_held;) sched_yield();
}

TEST_CASE("a thread that is late for its bell wakes, though another has begun to wait on it") {
  const Ticket later = 1 + TicketOrder::kBells * GENERATE(2, 32);
  // After the handler, the kernel restarts the wait with the value that the thread last saw.
  std::signal(SIGUSR1, hold);
  TicketOrder order;
  const Sleeper first(order, 1);
  first.signal(SIGUSR1);
  while (!is_held) std::this_thread::yield();

  order.finish(0);
  const Sleeper second(order, later);
  is_held = false;
  CHECK(first.wakes());

  for (Ticket ticket = 1; ticket < later; ++ticket) order.finish(ticket);
  CHECK(second.wakes());
}

}  // namespace
}  // namespace protocol

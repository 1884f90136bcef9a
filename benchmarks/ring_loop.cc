// Streams messages from one thread to another and prints the nanoseconds that each took.
// Usage: ring_loop SECONDS ring|spsc_queue

#include <array>
#include <boost/lockfree/spsc_queue.hpp>
#include <cstring>
#include <string_view>
#include <thread>
#include <vector>

#include "benchmarks/timed_loop.h"
#include "ringbuf/ring.h"

namespace mvx::bench {
namespace {

constexpr size_t kCapacityBytes = 1 << 20;

// The first word counts from 1. A message that has 0 there ends the stream.
using Message = std::array<uint64_t, 8>;

class Ring {
 public:
  Ring() {
    audience_.members = 1;
    consumer_.attach(head_, data_, audience_, cursor_);
    producer_.attach(head_, data_, audience_, {&cursor_});
  }

  void Send(const Message& message) {
    std::memcpy(producer_.reserve(sizeof message), message.data(), sizeof message);
    producer_.commit(/*tag=*/1, /*detail=*/0, sizeof message);
    producer_.publish();
  }

  void Receive(Message& message) {
    std::memcpy(message.data(), consumer_.wait()->body(), sizeof message);
    consumer_.pop();
  }

 private:
  ringbuf::Head head_{};
  ringbuf::Audience audience_{};
  ringbuf::Cursor cursor_{};
  std::vector<std::byte> data_ = std::vector<std::byte>(kCapacityBytes);
  alignas(ringbuf::kCacheLine) ringbuf::Producer producer_;
  alignas(ringbuf::kCacheLine) ringbuf::Consumer consumer_;
};

// It has no way to sleep, so a side that cannot go on yields.
class SpscQueue {
 public:
  void Send(const Message& message) {
    while (!queue_.push(message)) std::this_thread::yield();
  }

  void Receive(Message& message) {
    while (!queue_.pop(message)) std::this_thread::yield();
  }

 private:
  boost::lockfree::spsc_queue<Message> queue_{kCapacityBytes / sizeof(Message)};
};

template <typename Queue>
void Time(Seconds duration) {
  Queue queue;
  const std::jthread consumer([&queue] {
    Message message{};
    for (uint64_t expected = 1;; ++expected) {
      queue.Receive(message);
      if (message[0] == 0) return;
      Require(message[0] == expected, "a message was lost");
    }
  });
  Message message{};
  PrintTimeOf(duration, [&] {
    ++message[0];
    queue.Send(message);
  });
  queue.Send({});
}

}  // namespace
}  // namespace mvx::bench

int main(int argc, char** argv) {
  using namespace mvx::bench;
  const std::string_view queue = argc == 3 ? argv[2] : "";
  if (queue != "ring" && queue != "spsc_queue") {
    std::fputs("usage: ring_loop SECONDS ring|spsc_queue\n", stderr);
    return 2;
  }
  (queue == "ring" ? Time<Ring> : Time<SpscQueue>)(ParseSeconds(argv[1]));
  return 0;
}

// A ring in ordinary memory, and a stream of frames that each side can derive from a seed.
#pragma once

#include <algorithm>
#include <random>
#include <vector>

#include "ringbuf/ring.h"

namespace ringbuf::testing {

struct TestRing {
  explicit TestRing(unsigned consumer_count) : consumers(consumer_count) {
    Producer::Cursors pointers{};
    for (unsigned i = 0; i < consumer_count; ++i) {
      pointers[i] = &cursors[i];
      consumers[i].attach(head, data, audience, cursors[i]);
    }
    audience.members = (1U << consumer_count) - 1;
    producer.attach(head, data, audience, pointers);
  }

  Head head{};
  Audience audience{};
  std::array<Cursor, kMaxConsumers> cursors{};
  std::vector<std::byte> data = std::vector<std::byte>(kMinCapacity);
  Producer producer;
  std::vector<Consumer> consumers;
};

class FrameSequence {
 public:
  explicit FrameSequence(unsigned seed) : random_(seed) {}

  void write_next(Producer& producer) {
    draw();
    // Reserves more than it uses, as a copy that may fault does.
    std::ranges::copy(body_, producer.reserve(std::min(kMaxFrameSize, 2 * body_.size())));
    producer.commit(tag_, static_cast<std::uint16_t>(~tag_), body_.size());
  }

  bool is_next(const Frame& frame) {
    draw();
    return frame.tag == tag_ && frame.detail == static_cast<std::uint16_t>(~tag_) &&
           std::ranges::equal(std::span(frame.body(), frame.size), body_);
  }

 private:
  void draw() {
    constexpr std::array<std::size_t, 5> kBounds = {0, 9, 64, 1000, kMaxFrameSize};
    const std::size_t bound = kBounds[random_() % kBounds.size()];
    body_.resize(random_() % 4 == 0 ? bound : random_() % (bound + 1));
    tag_ = 1 + random_() % UINT16_MAX;
    auto value = static_cast<unsigned>(random_());
    for (std::byte& byte : body_) byte = static_cast<std::byte>(value++ % 251);
  }

  std::mt19937 random_;
  std::vector<std::byte> body_;
  std::uint16_t tag_ = 0;
};

}  // namespace ringbuf::testing

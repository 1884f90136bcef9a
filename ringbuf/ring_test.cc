#include <catch2/catch.hpp>
#include <thread>

#include "ringbuf/test_ring.h"

namespace ringbuf::testing {
namespace {

void write_frames(TestRing& ring, unsigned seed, int count) {
  FrameSequence frames(seed);
  for (int i = 0; i < count; ++i) {
    frames.write_next(ring.producer);
    ring.producer.publish();
  }
}

TEST_CASE("every consumer sees every frame once, in order, however the sides interleave") {
  const unsigned seed = GENERATE(range(0U, 100U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  const unsigned count = 1 + random() % kMaxConsumers;
  TestRing ring(count);
  FrameSequence written(seed);
  std::vector<FrameSequence> expected(count, FrameSequence(seed));
  std::vector<int> seen(count);
  int committed = 0;
  int published = 0;
  bool all_right = true;

  const auto consume = [&](unsigned i) {
    const Frame* frame = ring.consumers[i].peek();
    all_right &= (frame != nullptr) == (seen[i] < published);
    if (frame == nullptr) return false;
    all_right &= expected[i].is_next(*frame);
    ring.consumers[i].pop();
    ++seen[i];
    return true;
  };
  const auto publish = [&] {
    ring.producer.publish();
    published = committed;
  };

  while (committed < 300) {
    const unsigned i = random() % count;
    const unsigned action = random() % 4;
    if (action == 0) {
      publish();
    } else if (action == 1) {
      consume(i);
    } else {
      // One thread plays all parts, so the producer must never have to wait.
      for (unsigned j = 0; j < count; ++j) {
        while (ring.producer.position() - ring.cursors[j].position > kMinCapacity / 3) {
          publish();
          consume(j);
        }
      }
      written.write_next(ring.producer);
      ++committed;
    }
  }
  publish();
  ring.head.close();
  for (unsigned i = 0; i < count; ++i) {
    while (consume(i)) {
    }
    CHECK(seen[i] == committed);
    CHECK(ring.consumers[i].wait() == nullptr);
  }
  CHECK(all_right);
}

TEST_CASE("a consumer that holds the producer up is charged, and removing it ends the wait") {
  TestRing ring(1);
  std::jthread producer([&] { write_frames(ring, 1, 1000); });
  while (ring.audience.waited_for[0] == 0) std::this_thread::yield();
  ring.audience.members = 0;
  producer.join();
  CHECK(ring.producer.position() > 10 * kMinCapacity);
}

TEST_CASE("a cursor beyond the head neither holds the producer up nor harms other consumers") {
  TestRing ring(2);
  ring.cursors[1].position = UINT64_MAX - 3;
  std::jthread producer([&] {
    write_frames(ring, 2, 1000);
    ring.head.close();
  });
  FrameSequence expected(2);
  int right = 0;
  while (const Frame* frame = ring.consumers[0].wait()) {
    right += expected.is_next(*frame) ? 1 : 0;
    ring.consumers[0].pop();
  }
  CHECK(right == 1000);
  CHECK(ring.audience.waited_for[1] == 0);
}

TEST_CASE("an idle consumer asks to be woken, and is") {
  TestRing ring(1);
  const Frame* frame = nullptr;
  std::jthread consumer([&] { frame = ring.consumers[0].wait(); });
  while (ring.cursors[0].wants_wake == 0) std::this_thread::yield();
  write_frames(ring, 3, 1);
  consumer.join();
  REQUIRE(frame != nullptr);
  CHECK(FrameSequence(3).is_next(*frame));
}

TEST_CASE("a request to be woken stands until there is something to read") {
  TestRing ring(1);
  ring.cursors[0].wants_wake = 1;
  ring.producer.publish();
  CHECK(ring.cursors[0].wants_wake == 1);
  write_frames(ring, 3, 1);
  CHECK(ring.cursors[0].wants_wake == 0);
}

}  // namespace
}  // namespace ringbuf::testing

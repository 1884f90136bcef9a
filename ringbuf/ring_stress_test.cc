// Built with ThreadSanitizer, which checks that the ring's memory orders cover the frames' bytes.
#include <catch2/catch.hpp>
#include <thread>

#include "ringbuf/test_ring.h"

namespace ringbuf::testing {
namespace {

TEST_CASE("frames stream through a small ring to consumers on other threads") {
  constexpr int kFrames = 10'000;
  const unsigned count = GENERATE(1U, 4U);
  TestRing ring(count);
  std::vector<int> right(count);
  std::vector<std::jthread> consumers;
  consumers.reserve(count);
  for (unsigned i = 0; i < count; ++i) {
    consumers.emplace_back([&, i] {
      FrameSequence expected(count);
      while (const Frame* frame = ring.consumers[i].wait()) {
        right[i] += expected.is_next(*frame) ? 1 : 0;
        ring.consumers[i].pop();
      }
    });
  }

  FrameSequence frames(count);
  for (int i = 0; i < kFrames; ++i) {
    frames.write_next(ring.producer);
    if (i % 7 < 3) ring.producer.publish();
  }
  ring.producer.publish();
  ring.head.close();
  consumers.clear();

  CHECK(right == std::vector<int>(count, kFrames));
}

}  // namespace
}  // namespace ringbuf::testing

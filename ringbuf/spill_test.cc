#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <catch2/catch.hpp>

#include "ringbuf/test_ring.h"

namespace ringbuf::testing {
namespace {

// A window on a file that has the ring, and then the spill.
class FileStorage final : public Storage {
 public:
  explicit FileStorage(int file) : file_(file) { show(std::nullopt); }
  FileStorage(const FileStorage&) = delete;
  FileStorage& operator=(const FileStorage&) = delete;
  ~FileStorage() { munmap(window_, kMinCapacity); }

  std::span<std::byte> window() const { return {static_cast<std::byte*>(window_), kMinCapacity}; }
  void show(std::optional<std::uint64_t> lap) override {
    window_ = mmap(window_, kMinCapacity, PROT_READ | PROT_WRITE,
                   MAP_SHARED | (window_ != nullptr ? MAP_FIXED : 0), file_,
                   static_cast<off_t>(lap ? kMinCapacity + *lap : 0));
  }
  bool may_spill(std::uint64_t /*bytes*/) override { return true; }
  bool free(std::uint64_t start, std::uint64_t end) override {
    return fallocate(file_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                     static_cast<off_t>(kMinCapacity + start),
                     static_cast<off_t>(end - start)) == 0;
  }

 private:
  int file_;
  void* window_ = nullptr;
};

TEST_CASE("consumers that fall behind and catch up at random see every frame, and free the spill") {
  const unsigned seed = GENERATE(range(0U, 20U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  const int file = memfd_create("ring", 0);
  REQUIRE(ftruncate(file, off_t{1} << 40) == 0);
  std::array storages{FileStorage(file), FileStorage(file), FileStorage(file)};
  TestRing ring(2);
  for (unsigned i = 0; i < 2; ++i)
    ring.consumers[i].attach(ring.head, storages[i].window(), ring.audience, ring.cursors[i],
                             &storages[i]);
  ring.producer.attach(ring.head, storages[2].window(), ring.audience,
                       {ring.cursors.data(), &ring.cursors[1]}, &storages[2]);

  FrameSequence written(seed);
  std::vector<FrameSequence> expected(2, FrameSequence(seed));
  int unread = 0;
  const auto consume = [&](unsigned i, unsigned count) {
    for (const Frame* frame = nullptr;
         count-- != 0 && (frame = ring.consumers[i].peek()) != nullptr;) {
      unread -= expected[i].is_next(*frame) ? 1 : 0;
      ring.consumers[i].pop();
    }
  };
  for (int round = 0; round < 300; ++round) {
    for (unsigned count = random() % (random() % 8 == 0 ? 100 : 10); count != 0;
         --count, unread += 2)
      written.write_next(ring.producer);
    ring.producer.publish();
    consume(random() % 2, random() % 60);
  }
  for (unsigned i = 0; i < 2; ++i) consume(i, UINT32_MAX);
  CHECK(unread == 0);
  CHECK(ring.head.spill.has_been_used());
  CHECK(ring.audience.held == 0);

  ring.head.spill.free_up_to(ring.head.published(), true, storages[2]);
  CHECK(ring.head.spilled() == 0);
  CHECK(lseek(file, kMinCapacity, SEEK_DATA) == -1);
  close(file);
}

}  // namespace
}  // namespace ringbuf::testing

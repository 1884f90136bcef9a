// The coordinator's thread that reads the leader's rings, as one more consumer.
//
// It works in rounds. In each it notes how far all rings have got, and then reads them that far.
#pragma once

#include <fcntl.h>

#include <atomic>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "mvx/arena/shared_arena.h"
#include "mvx/tap/ring_mapping.h"
#include "mvx/tap/ring_reader.h"

namespace mvx {

class Tap {
 public:
  using Hold = std::unique_lock<std::mutex>;

  explicit Tap(const SharedArena& arena) : arena_(arena), id_(arena.geometry().tap()) {}
  ~Tap() { stop(); }

  // Readers are added before the start, and must live until the stop. Without any there is no
  // thread.
  void add(RingReader& reader) { readers_.push_back(&reader); }
  void start();
  void stop();

  // Reads all that has been published, and no more until the result is destroyed.
  Hold hold();

 private:
  struct Ring final : ringbuf::Storage {
    Ring(const SharedArena& shared, std::uint32_t index)
        : arena(shared), slot(index), data(file().get(), protocol::Geometry::ring_offset(slot)) {}

    Descriptor file() const { return arena.rings().of_thread(slot, O_RDWR); }
    void show(std::optional<std::uint64_t> lap) override {
      data.map(file().get(), arena.place_of(slot).offset_of(lap));
    }

    const SharedArena& arena;
    std::uint32_t slot;

    RingMapping data;
    ringbuf::Consumer consumer;
    bool is_open = false;
    bool is_new = false;
    bool is_closed = false;
    std::size_t size = 0;
    std::uint64_t published = 0;
  };

  void run();
  void look_at_rings();
  double read_round();

  const SharedArena& arena_;
  unsigned id_;
  std::vector<RingReader*> readers_;
  std::map<std::uint32_t, Ring> rings_;
  std::mutex mutex_;
  std::atomic<unsigned> holders_ = 0;
  std::atomic<bool> is_ending_ = false;
  std::thread thread_;
};

}  // namespace mvx

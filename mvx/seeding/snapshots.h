// Taking snapshots of the leader. variants/seeding/gathering.h has the monitors' part.
#pragma once

#include <functional>
#include <memory>
#include <set>

#include "mvx/seeding/snapshot.h"
#include "mvx/supervisor/supervisor.h"

namespace mvx {

class Snapshots : public Feature {
 public:
  explicit Snapshots(Supervisor& supervisor);

  // Pauses the leader, and calls `in_pause` once nothing can fail any more but the writing of the
  // images. It runs the event loop itself. If it throws, the leader goes on as before.
  std::shared_ptr<Snapshot> take(
      const std::function<void(const std::shared_ptr<Snapshot>&)>& in_pause);

  // The slots of the leader's threads, and of its processes whose first thread has ended.
  std::vector<std::uint32_t> slots_in_use() const;
  Duration last_pause() const { return last_pause_; }

 private:
  struct Writing {
    std::shared_ptr<Snapshot> snapshot;
    Descriptor pipe;
  };

  protocol::Gathering& gathering() const { return arena_.run().gathering; }
  void begin(protocol::Gathering::Phase phase) const;
  std::optional<pid_t> find_straggler(bool interrupts) const;
  void await_threads(Duration patience, bool interrupts);
  void prepare_capture() const;
  void send_image(const Received& received);
  void on_image_written(int pipe);
  void review(Snapshot& snapshot) const;
  void describe_run(nlohmann::ordered_json& run) const override;

  std::shared_ptr<Snapshot> current_;  // During the pause.
  std::set<std::tuple<std::uint64_t, std::uint32_t, std::uint32_t>> claims_;
  std::map<int, Writing> writings_;  // By the number of the pipe.
  unsigned timeouts_ = 0;            // In a row.
  std::uint64_t count_ = 0;
  Duration last_pause_{};
};

}  // namespace mvx

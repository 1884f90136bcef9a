// `--record-last SIZE`: keeps a recording to about its last SIZE of history.
//
// Each time the history has grown by half of that, a second file is begun at a checkpoint. It gets
// the same frames, and takes the first one's name once it has its half. So the file of that name
// can be replayed at any moment, and has between half of SIZE and all of it.
#pragma once

#include <filesystem>
#include <functional>

#include "mvx/recorder/recorder.h"
#include "mvx/seeding/backoff.h"
#include "mvx/seeding/seeder.h"

namespace mvx::recording {

class FlightRecorder : public Feature {
 public:
  // Throws if the file cannot be replaced in one step.
  FlightRecorder(Supervisor& supervisor, Recorder& recorder, RecordingFile& file, Seeder& seeder);

  // Returns a function that saves the recording as it is now, on any thread. That throws if it
  // cannot.
  std::function<void(const std::filesystem::path&)> cut_window();

 private:
  Segment::Start describe_start(std::shared_ptr<const Snapshot> snapshot) const;
  bool have_followers_passed_checkpoint() const;
  void take_checkpoint();
  void rotate();
  void after_events() override;

  Recorder& recorder_;
  RecordingFile& file_;
  Seeder& seeder_;
  Descriptor next_file_;
  std::uint64_t calls_at_checkpoint_ = 0;
  Backoff backoff_;
  Clock::time_point not_before_;
  const std::shared_ptr<std::atomic<unsigned>> window_count_ =
      std::make_shared<std::atomic<unsigned>>();
};

}  // namespace mvx::recording

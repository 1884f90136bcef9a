// `--record`: turns what the tap reads into a recording.
#pragma once

#include <deque>
#include <mutex>
#include <set>
#include <vector>

#include "mvx/recorder/segment.h"
#include "mvx/recording/reader.h"
#include "mvx/recording/recording_file.h"
#include "mvx/recording/writer.h"
#include "mvx/supervisor/supervisor.h"

namespace mvx::recording {

class Recorder : public Feature, RingReader {
 public:
  // The file must outlive it.
  Recorder(Supervisor& supervisor, const RecordingFile& file);

  // Writes all that the tap has read. The caller must hold the tap.
  void flush();

  // For any thread.
  bool is_active() const override { return arena_.run().is_recorded; }
  std::uint64_t size() const { return current_->writer().size(); }
  Reader read_back() const;

  // For `--record-last`, on the main thread. The next segment gets the same frames as the current
  // one, until it takes its place or is given up. The first needs the leader parked.
  void begin_next(Descriptor file, Segment::Start start);
  void end_next(const std::function<void()>& put_in_place = {});
  const Segment& current() const { return *current_; }
  const Segment* next() const { return next_.get(); }

 private:
  void on_start() override;
  void before_promotion() override;
  void on_finish() override { finish({End::Cause::kExit, supervisor_.first_status().value_or(0)}); }
  void check_followers(Duration elapsed, std::uint32_t evicted) override;
  void describe_run(nlohmann::ordered_json& run) const override;

  Prelude make_prelude() const;
  void for_each_segment(const std::function<void(Segment&)>& visit);
  // The main thread queues it, and the tap's thread writes it in its next round.
  void attach(Kind kind, std::uint32_t subject, std::string body, Descriptor contents);
  void add_symbols(Descriptor file);
  void finish(End end);
  void stop(End end);

  // The tap calls these, on its own thread.
  void begin_round() override;
  void open(std::uint32_t slot, const protocol::RingSlot& ring) override;
  void read(std::uint32_t slot, std::span<const std::byte> frames) override;
  void close(std::uint32_t slot, const protocol::RingSlot& ring) override;
  void end_round() override;

  std::string name_;
  const Writer::Room room_;
  std::unique_ptr<Segment> current_;
  std::unique_ptr<Segment> next_;
  Prelude prelude_;
  std::vector<Attachment> files_;  // With `--record-last`, those that each checkpoint needs.
  Round last_round_{};
  // The variant whose totals a round has, and what makes its ticks go on from its predecessor's.
  unsigned leader_ = 0;
  std::uint64_t added_ticks_ = 0;
  bool has_news_ = false;
  std::set<FileVersion> files_with_symbols_;
  std::deque<std::pair<Clock::time_point, std::uint64_t>> recent_sizes_;
  mutable std::mutex mutex_;
  std::string why_stopped_;
  std::vector<Attachment> attachments_;
};

// Adds the feature to a run, unless `file` is null. Returns it, or null.
Recorder* add_recorder(Supervisor& supervisor, const RecordingFile* file);

}  // namespace mvx::recording

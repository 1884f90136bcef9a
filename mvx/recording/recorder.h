// `--record`: turns what the tap reads into a recording.
#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <vector>

#include "mvx/file_version.h"
#include "mvx/recording/reader.h"
#include "mvx/recording/recording_file.h"
#include "mvx/recording/writer.h"
#include "mvx/run/shared_arena.h"
#include "mvx/tap/tap.h"

namespace mvx::recording {

class Recorder : public RingReader {
 public:
  // The file must outlive it.
  Recorder(const RecordingFile& file, std::uint64_t size_limit, const SharedArena& arena);

  // Before the tap starts. `prelude` need not have what the arena says.
  void begin(Prelude prelude);

  // For the main thread, before the leader is told to go on. `contents` may be invalid.
  void add_file(std::uint32_t index, Descriptor contents);
  void add_symbols(Descriptor file);
  void add_evidence(std::uint32_t slot, Descriptor evidence);

  // These two need the tap to be held, or to have ended.
  void flush();
  void stop(End end);

  // For any thread.
  bool is_active() const override { return arena_.run().is_recorded; }
  std::uint64_t size() const { return writer_.size(); }
  Reader read_back() const;

 private:
  struct Attachment {
    Kind kind;
    std::uint32_t subject;
    std::string body;
    Descriptor contents;
  };

  void attach(Attachment attachment);
  void begin_round() override;
  void open(std::uint32_t slot, const protocol::RingSlot& ring) override;
  void read(std::uint32_t slot, std::span<const std::byte> frames) override;
  void close(std::uint32_t slot, const protocol::RingSlot& ring) override;
  void end_round() override;

  std::string name_;
  const SharedArena& arena_;
  Writer writer_;
  Round last_round_{};
  bool has_news_ = false;
  std::set<FileVersion> files_with_symbols_;
  std::mutex mutex_;
  std::vector<Attachment> attachments_;
};

}  // namespace mvx::recording

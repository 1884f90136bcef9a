// One file that is being recorded. It starts with the program, or at a checkpoint.
//
// The images of a checkpoint are written while the leader goes on, and have to come before its
// frames. So what is added meanwhile waits in memory.
#pragma once

#include <memory>
#include <optional>

#include "mvx/recording/reader.h"
#include "mvx/recording/writer.h"
#include "mvx/seeding/snapshot.h"

namespace mvx::recording {

// A file that entries are about, and the entry that says which.
struct Attachment {
  Kind kind;
  std::uint32_t subject;
  std::string body;
  std::shared_ptr<const Descriptor> contents;
};

class Segment {
 public:
  struct Start {
    Checkpoint checkpoint;
    std::shared_ptr<const Snapshot> snapshot;
    std::vector<Attachment> files;
    std::uint64_t earlier_calls;  // Those of the threads that had ended by then.
  };

  Segment(Descriptor file, std::uint64_t size_limit, Writer::Room room, std::optional<Start> start);

  void add_prelude(const Prelude& prelude);
  void add(Kind kind, std::uint32_t subject, std::string_view body);
  void add(const Attachment& attachment);
  void add(Round round);
  // Stores the checkpoint once its snapshot is whole, and what has waited for long.
  void tend();

  Writer& writer() { return writer_; }
  const Writer& writer() const { return writer_; }

  // These two are for any thread. The history is what follows the checkpoint, in bytes of the file.
  std::uint64_t history_size() const;
  bool has_failed() const { return has_failed_; }

 private:
  void store_checkpoint(const Start& start);

  Writer writer_;
  std::optional<Start> start_;  // Until it is stored.
  std::uint64_t earlier_calls_;
  std::vector<Attachment> waiting_;
  std::size_t waiting_size_ = 0;
  std::atomic<std::uint64_t> history_start_;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace mvx::recording

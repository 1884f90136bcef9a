// Writing a recording's entries as blocks. One is compressed while the one before is being written.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "mvx/base/descriptor.h"
#include "mvx/base/event_loop.h"
#include "mvx/base/system.h"
#include "mvx/recording/deduplicator.h"
#include "mvx/recording/entries.h"
#include "mvx/recording/format.h"

struct ZSTD_CCtx_s;

namespace mvx::recording {

class Writer {
 public:
  struct Failure {
    End::Cause cause;
    std::string reason{};  // Of a write error.
  };

  // How many more bytes the file system can spare, and how many of those it has yet to free.
  struct Space {
    std::uint64_t spare;
    std::uint64_t promised = 0;
  };
  using Room = std::function<Space()>;

  Writer(Descriptor file, std::uint64_t size_limit, Room room = {});
  ~Writer();

  // After a failure these do nothing. What frames and pieces repeat is not stored again.
  void add(Kind kind, std::uint32_t subject, std::string_view body);
  void add_pieces(int file);
  // Starts to write what has waited for long, so that a killed mvx loses little.
  void tend();
  // Returns once all that has been added is in the file.
  void flush();

  const std::optional<Failure>& failure() const { return failure_; }
  // After a failure it takes the place of what could not be written.
  void finish(End end);

  // After a flush: the block that would end the file there.
  std::string ending_block(End end) const;

  // Up to the end of the last whole block. For any thread.
  std::uint64_t size() const { return size_; }
  int descriptor() const { return file_.get(); }

 private:
  void store(Kind kind, std::uint32_t subject, std::string_view body);
  void end_block();
  void stop_after_batch(Failure failure);
  void write_batch();
  // Until then the batch grows in memory, by no more than has been promised.
  void write_batch_if_space_is_free();
  void await_write();

  Descriptor file_;
  std::uint64_t size_limit_;
  Room room_;
  EventLoop loop_;
  std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> compressor_;
  Deduplicator deduplicator_;
  std::string block_;
  std::string compressed_;
  std::string batch_;  // Whole blocks, to be written together.
  std::uint32_t blocks_in_batch_ = 0;
  Clock::time_point batch_begun_;
  std::uint32_t block_count_ = 0;  // In the file.
  std::atomic<std::uint64_t> size_ = 0;
  std::optional<Failure> failure_;
};

}  // namespace mvx::recording

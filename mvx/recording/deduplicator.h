// Finds what a recording has stored before, whichever thread or file it came from.
//
// It looks at files and at the bodies of large frames. The compressor does better with the rest.
// Some words of those are **anchors**, which goes by their value alone, so the same data has the
// same anchors however a program cuts it up. Their first word counts as one too. A table says where
// each was last kept, and a repeat is as much around that place as has the same bytes. Nothing is
// taken on trust of a hash.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "mvx/recording/format.h"
#include "mvx/recording/kept_bytes.h"

namespace mvx::recording {

class Deduplicator {
 public:
  // Gets the entries that stand for the bytes given, in order. Each must go into the file.
  using Sink = std::function<void(Kind kind, std::string_view body)>;

  void add_frames(std::string_view frames, const Sink& sink);
  // It is no larger than kBlockSize.
  void add_piece(std::string_view piece, const Sink& sink);

 private:
  // The entries for one call. Bytes that are neither kept nor repeated are gathered into one.
  class Output;

  struct Match {
    std::size_t start;  // In the payload.
    Repeat repeat;
  };

  bool reserve();
  void add_payload(std::string_view payload, Output& output);
  std::optional<Match> find_match(std::string_view payload) const;
  std::optional<Match> match_at(std::string_view payload, std::size_t anchor) const;
  void keep(std::string_view bytes, Output& output);

  KeptBytes kept_;
  // By the hash of the bytes at an anchor: more bits of that hash, and the number of the kept word.
  std::vector<std::uint32_t> anchors_;
};

}  // namespace mvx::recording

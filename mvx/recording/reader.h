// Reading a recording's entries. The file may come from anywhere.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "mvx/base/descriptor.h"
#include "mvx/base/error.h"
#include "mvx/recording/entries.h"
#include "mvx/recording/format.h"
#include "mvx/recording/kept_bytes.h"

struct ZSTD_DCtx_s;

namespace mvx::recording {

// An entry in today's format, whatever the file's version. Its kind is known, and a body of plain
// numbers is long enough. Frames and pieces come as kFrames and kPiece, however they are stored.
struct Entry {
  Kind kind;
  std::uint32_t subject;
  std::string_view body;  // Good until the next entry is read.
};

// How the program was started.
struct Prelude {
  std::string path;
  std::string folder;
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  Settings settings{};
  protocol::Behaviours behaviours{};
};

// Whatever is wrong with the file throws an Error that names the cause.
class Reader {
 public:
  // Reads the header and the prelude.
  Reader(Descriptor file, const std::string& name);

  const Prelude& prelude() const { return prelude_; }

  // Nothing if the next block starts at `end`, as it may in a file that is being written.
  std::optional<Entry> next(std::uint64_t end = UINT64_MAX);

  // The file that the pieces since the last call make up.
  void add_piece(const Entry& piece);
  Descriptor take_pieces();

  int descriptor() const { return file_.get(); }
  std::uint64_t offset() const { return offset_; }
  Error damage(std::string_view what) const;

 private:
  bool fill(void* buffer, std::size_t size);
  void read_header();
  void read_block();
  Entry expand(Entry stored);
  void read_prelude();
  void add_behaviour(std::string_view name);

  Descriptor file_;
  std::string name_;
  std::unique_ptr<ZSTD_DCtx_s, std::size_t (*)(ZSTD_DCtx_s*)> decompressor_;
  std::string compressed_;
  std::unique_ptr<char[]> block_;
  std::string_view rest_;
  std::string upgraded_body_;
  KeptBytes kept_;
  std::uint32_t version_ = 0;
  std::uint64_t offset_ = 0;
  std::uint64_t block_offset_ = 0;
  std::uint32_t block_count_ = 0;
  Prelude prelude_;
  Descriptor pieces_;
  off_t pieces_size_ = 0;
  off_t total_unpacked_ = 0;
};

Reader open_recording(const std::filesystem::path& path);

}  // namespace mvx::recording

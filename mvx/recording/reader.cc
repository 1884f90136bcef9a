#include "mvx/recording/reader.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <zstd.h>

#include <algorithm>
#include <new>

#include "mvx/recording/version1.h"

namespace mvx::recording {
namespace {

// More than the kernel takes for arguments and environment.
constexpr std::size_t kLargestPrelude = std::size_t{16} << 20;
constexpr std::size_t kLongestQuotedName = 64;

bool has_right_size(const EntryHeader& header) {
  if (header.kind == Kind::kOpen) return header.size >= sizeof(Opening);
  if (header.kind == Kind::kClose || header.kind == Kind::kMirror)
    return header.size >= sizeof(std::uint32_t);
  if (header.kind == Kind::kEvidence) return header.size >= sizeof(std::uint64_t);
  if (header.kind == Kind::kRound) return header.size >= sizeof(Round);
  if (header.kind == Kind::kRepeatedFrames || header.kind == Kind::kRepeatedPiece)
    return header.size >= sizeof(Repeat);
  return header.kind >= Kind::kArgument && header.kind <= Kind::kCheckpoint;
}

}  // namespace

Reader::Reader(Descriptor file, const std::string& name)
    : file_(std::move(file)),
      name_(quote(name)),
      decompressor_(ZSTD_createDCtx(), ZSTD_freeDCtx),
      block_(std::make_unique_for_overwrite<char[]>(kMaxBlockSize)) {
  if (!decompressor_) throw std::bad_alloc();
  read_header();
  read_prelude();
}

Error Reader::damage(std::string_view what) const {
  return Error("{} is damaged in the block at byte {}: {}", name_, block_offset_, what);
}

bool Reader::fill(void* buffer, std::size_t size) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t step = read(file_.get(), static_cast<char*>(buffer) + done, size - done);
    if (step < 0) throw_errno("cannot read " + name_);
    if (step == 0) return false;
    done += step;
    offset_ += step;
  }
  return true;
}

void Reader::read_header() {
  const FileHeader ours;
  FileHeader header;
  const bool is_whole = fill(&header, sizeof header);
  if (header.magic != ours.magic) throw Error(name_ + " is not a recording");
  if (!is_whole) throw Error(name_ + (offset_ == 0 ? " is empty" : " is cut short in its header"));
  version_ = header.version;
  if (version_ >= kOldestVersion && version_ <= kVersion) return;
  throw Error("{} has format version {}, which is {}; this mvx reads versions {} to {}", name_,
              header.version, (header.version > kVersion ? "too new" : "unknown"), kOldestVersion,
              kVersion);
}

void Reader::read_block() {
  block_offset_ = offset_;
  BlockHeader header{};
  bool is_whole = fill(&header, sizeof header);
  if (is_whole && header.size > ZSTD_compressBound(kMaxBlockSize))
    throw damage("its size is impossible");
  compressed_.resize(is_whole ? header.size : 0);
  is_whole = is_whole && fill(compressed_.data(), compressed_.size());
  if (!is_whole)
    throw Error("{} is cut short: its last whole block ends at byte {}, before the program does",
                name_, block_offset_);
  if (checksum_of(block_count_++, compressed_) != header.checksum)
    throw damage("its checksum is wrong");
  const std::size_t size = ZSTD_decompressDCtx(decompressor_.get(), block_.get(), kMaxBlockSize,
                                               compressed_.data(), compressed_.size());
  if (ZSTD_isError(size) != 0) throw damage(ZSTD_getErrorName(size));
  rest_ = {block_.get(), size};
}

std::optional<Entry> Reader::next(std::uint64_t end) {
  if (rest_.empty() && offset_ >= end) return std::nullopt;
  if (rest_.empty()) read_block();
  if (rest_.size() < sizeof(EntryHeader)) throw damage("an entry is cut short");
  const auto header = value_in<EntryHeader>(rest_);
  const std::string_view body = rest_.substr(sizeof header, header.size);
  if (body.size() != header.size || !has_right_size(header) ||
      (version_ == 1 && header.kind > Kind::kBehaviour))
    throw damage("an entry has the wrong kind or size");
  rest_.remove_prefix(sizeof header + body.size());
  if (version_ != 1) return expand({header.kind, header.subject, body});
  upgraded_body_ = upgrade_from_version1(header.kind, body);
  return Entry{header.kind, header.subject, upgraded_body_};
}

Entry Reader::expand(Entry stored) {
  if (stored.kind == Kind::kKeptFrames || stored.kind == Kind::kKeptPiece) {
    if (!kept_.reserve()) throw_errno("no room for the data that " + name_ + " repeats");
    kept_.keep(stored.body);
    stored.kind = stored.kind == Kind::kKeptFrames ? Kind::kFrames : Kind::kPiece;
  } else if (stored.kind == Kind::kRepeatedFrames || stored.kind == Kind::kRepeatedPiece) {
    const auto [offset, size] = value_in<Repeat>(stored.body);
    if (size > kBlockSize || std::size_t{offset} + size > kept_.bytes().size())
      throw damage("an entry repeats what has not been kept");
    stored.body = kept_.bytes().substr(offset, size);
    stored.kind = stored.kind == Kind::kRepeatedFrames ? Kind::kFrames : Kind::kPiece;
  }
  return stored;
}

void Reader::read_prelude() {
  std::size_t size = 0;
  while (const std::optional<Entry> entry = next()) {
    size += sizeof(char*) + entry->body.size();
    if (size > kLargestPrelude) throw damage("the command is too long");
    if (entry->kind == Kind::kArgument) {
      prelude_.arguments.emplace_back(entry->body);
    } else if (entry->kind == Kind::kVariable) {
      prelude_.environment.emplace_back(entry->body);
    } else if (entry->kind == Kind::kPath) {
      prelude_.path = entry->body;
    } else if (entry->kind == Kind::kFolder) {
      prelude_.folder = entry->body;
    } else if (entry->kind == Kind::kBehaviour && version_ > kOldestVersion) {
      add_behaviour(entry->body);
    } else if (entry->kind == Kind::kSettings && !prelude_.arguments.empty()) {
      const std::optional<Settings> settings = decode<Settings>(entry->body);
      if (!settings || !std::ranges::all_of(settings->windows, is_window) ||
          (settings->common_window != 0 && !is_window(settings->common_window)))
        throw damage("its settings are impossible");
      prelude_.settings = *settings;
      return;
    } else {
      throw Error(name_ + " does not say how the program was started");
    }
  }
}

void Reader::add_behaviour(std::string_view name) {
  const auto& known = protocol::kBehaviourNames;
  const std::size_t index = std::ranges::find(known, name) - known.begin();
  if (index == known.size())
    throw Error(
        "{} needs a newer mvx: it was recorded with the behaviour {}, which this one does not know",
        name_, quote(name.substr(0, kLongestQuotedName)));
  prelude_.behaviours.add(static_cast<protocol::Behaviour>(index));
}

void Reader::add_piece(const Entry& piece) {
  if (!pieces_.valid()) pieces_ = Descriptor(memfd_create("mvx-recorded", MFD_CLOEXEC));
  const auto size = std::ssize(piece.body);
  const bool is_hole = piece.body.find_first_not_of('\0') == std::string_view::npos;
  total_unpacked_ += is_hole ? 0 : size;
  static const long kMemory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (total_unpacked_ > kMemory / 2)
    throw Error("the files in " + name_ + " would take more than half of this machine's memory");
  if (is_hole ? ftruncate(pieces_.get(), pieces_size_ + size) != 0
              : pwrite(pieces_.get(), piece.body.data(), size, pieces_size_) != size) {
    throw_errno("no room for a file from " + name_);
  }
  pieces_size_ += size;
}

Descriptor Reader::take_pieces() {
  add_piece({Kind::kPiece, 0, {}});
  pieces_size_ = 0;
  return std::move(pieces_);
}

Reader open_recording(const std::filesystem::path& path) {
  return {Descriptor(check(open(path.c_str(), O_RDONLY | O_CLOEXEC),
                           "cannot open " + quote(path.native()))),
          path};
}

}  // namespace mvx::recording

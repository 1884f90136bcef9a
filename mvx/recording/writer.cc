#include "mvx/recording/writer.h"

#include <zstd.h>

#include <new>

namespace mvx::recording {
namespace {

using namespace std::chrono_literals;

// The compressor competes with the program for the machine, so speed comes before size.
constexpr int kLevel = -4;
constexpr auto kLongestDelay = 100ms;
constexpr std::uint64_t kRoomForEnd = 64;

}  // namespace

Writer::Writer(Descriptor file, std::uint64_t size_limit)
    : file_(std::move(file)),
      size_limit_(size_limit - kRoomForEnd),
      compressor_(ZSTD_createCCtx(), ZSTD_freeCCtx),
      compressed_(ZSTD_compressBound(kMaxBlockSize), '\0') {
  if (!compressor_) throw std::bad_alloc();
  block_.reserve(kMaxBlockSize);
}

Writer::~Writer() { await_write(); }

void Writer::add(Kind kind, std::uint32_t subject, std::string_view body) {
  if (block_.empty()) block_begun_ = std::chrono::steady_clock::now();
  do {
    const std::string_view part = body.substr(0, kBlockSize);
    body.remove_prefix(part.size());
    block_ += bytes_of(EntryHeader{kind, static_cast<std::uint16_t>(subject),
                                   static_cast<std::uint32_t>(part.size())});
    block_ += part;
    if (block_.size() >= kBlockSize) write_block();
  } while (!body.empty());
}

void Writer::add_pieces(int file) {
  std::string piece(kBlockSize, '\0');
  ssize_t size = 0;
  for (off_t at = 0; !failure_ && (size = pread(file, piece.data(), piece.size(), at)) > 0;
       at += size)
    add(Kind::kPiece, 0, std::string_view(piece).substr(0, size));
}

void Writer::await_write() {
  while (loop_.is_writing()) loop_.run_once(1s);
}

void Writer::write_block() {
  const std::string_view frame(
      compressed_.data(),
      failure_ ? 0
               : ZSTD_compressCCtx(compressor_.get(), compressed_.data(), compressed_.size(),
                                   block_.data(), block_.size(), kLevel));
  block_.clear();
  await_write();
  if (failure_) return;

  std::string bytes(block_count_ == 0 ? bytes_of(FileHeader{}) : "");
  bytes += bytes_of(
      BlockHeader{static_cast<std::uint32_t>(frame.size()), checksum_of(block_count_, frame)});
  bytes += frame;
  const std::uint64_t end = size_ + bytes.size();
  if (end > size_limit_) {
    failure_ = {End::Cause::kSizeLimit};
    return;
  }
  loop_.write_file(Descriptor(dup(file_.get())), std::move(bytes), [this, end](int error) {
    if (error != 0) {
      failure_ = {End::Cause::kWriteError, error};
    } else {
      ++block_count_;
      size_ = end;
    }
  });
  loop_.run_once(0s);
}

void Writer::tend() {
  if (!block_.empty() && std::chrono::steady_clock::now() - block_begun_ > kLongestDelay)
    write_block();
  if (loop_.is_writing()) loop_.run_once(0s);
}

void Writer::flush() {
  if (!block_.empty()) write_block();
  await_write();
}

void Writer::finish(End end) {
  flush();
  const std::optional<Failure> failure = std::exchange(failure_, std::nullopt);
  if (failure) end = {failure->cause, 0};
  if (failure && ftruncate(file_.get(), static_cast<off_t>(size_)) == 0)
    lseek(file_.get(), 0, SEEK_END);
  size_limit_ += kRoomForEnd;
  add(Kind::kEnd, 0, bytes_of(end));
  flush();
  if (failure) failure_ = failure;
}

}  // namespace mvx::recording

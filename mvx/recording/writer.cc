#include "mvx/recording/writer.h"

#include <zstd.h>

#include <new>
#include <utility>

#include "mvx/base/error.h"

namespace mvx::recording {
namespace {

using namespace std::chrono_literals;

// The compressor competes with the program for the machine, so speed comes before size.
constexpr int kLevel = -4;
constexpr auto kLongestDelay = 100ms;
// Each write wakes a thread of the kernel's, which costs more than compressing a block.
constexpr std::size_t kBatchSize = 128 << 10;
constexpr std::uint64_t kRoomForEnd = 128;

}  // namespace

Writer::Writer(Descriptor file, std::uint64_t size_limit, Room room)
    : file_(std::move(file)),
      size_limit_(size_limit - kRoomForEnd),
      room_(std::move(room)),
      compressor_(ZSTD_createCCtx(), ZSTD_freeCCtx),
      compressed_(ZSTD_compressBound(kMaxBlockSize), '\0') {
  if (!compressor_) throw std::bad_alloc();
  block_.reserve(kMaxBlockSize);
}

Writer::~Writer() { await_write(); }

void Writer::add(Kind kind, std::uint32_t subject, std::string_view body) {
  const auto sink = [this, subject](Kind way, std::string_view part) { store(way, subject, part); };
  if (kind == Kind::kFrames) return deduplicator_.add_frames(body, sink);
  if (kind == Kind::kPiece && body.size() <= kBlockSize) return deduplicator_.add_piece(body, sink);
  store(kind, subject, body);
}

void Writer::store(Kind kind, std::uint32_t subject, std::string_view body) {
  if (block_.empty() && batch_.empty()) batch_begun_ = Clock::now();
  do {
    const std::string_view part = body.substr(0, kBlockSize);
    body.remove_prefix(part.size());
    block_ += bytes_of(EntryHeader{kind, static_cast<std::uint16_t>(subject),
                                   static_cast<std::uint32_t>(part.size())});
    block_ += part;
    if (block_.size() < kBlockSize) continue;
    end_block();
    if (batch_.size() >= kBatchSize) write_batch_if_space_is_free();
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

void Writer::end_block() {
  if (block_.empty() || failure_) return block_.clear();
  const std::size_t size =
      ZSTD_compressCCtx(compressor_.get(), compressed_.data(), compressed_.size(), block_.data(),
                        block_.size(), kLevel);
  block_.clear();
  await_write();
  if (failure_) return;
  if (ZSTD_isError(size) != 0) {
    return stop_after_batch(
        {End::Cause::kWriteError, std::string("cannot compress: ") + ZSTD_getErrorName(size)});
  }

  const std::string_view frame(compressed_.data(), size);
  const std::uint32_t number = block_count_ + blocks_in_batch_;
  std::string headers(number == 0 ? bytes_of(FileHeader{}) : "");
  headers +=
      bytes_of(BlockHeader{static_cast<std::uint32_t>(frame.size()), checksum_of(number, frame)});
  const std::uint64_t growth = batch_.size() + headers.size() + frame.size();
  if (size_ + growth > size_limit_) return stop_after_batch({End::Cause::kSizeLimit});
  // The first block has the prelude, without which the file could not even say why it ends.
  if (number != 0 && room_ && growth > room_().spare) {
    return stop_after_batch(
        {End::Cause::kWriteError, describe_errno(ENOSPC) + ", but for a reserve for other files"});
  }
  batch_.append(headers).append(frame);
  ++blocks_in_batch_;
}

void Writer::stop_after_batch(Failure failure) {
  write_batch();
  await_write();
  if (!failure_) failure_ = std::move(failure);
}

void Writer::write_batch() {
  if (batch_.empty()) return;
  const std::uint64_t end = size_ + batch_.size();
  const std::uint32_t blocks = std::exchange(blocks_in_batch_, 0);
  loop_.write_file(Descriptor(dup(file_.get())), std::exchange(batch_, {}),
                   [this, end, blocks](int error) {
                     if (error != 0) {
                       failure_ = {End::Cause::kWriteError, describe_errno(error)};
                     } else {
                       block_count_ += blocks;
                       size_ = end;
                     }
                   });
  loop_.run_once(0s);
}

void Writer::write_batch_if_space_is_free() {
  if (batch_.empty()) return;
  const Space space = room_ ? room_() : Space{UINT64_MAX};
  if (space.promised == 0 || batch_.size() + space.promised <= space.spare) write_batch();
}

void Writer::tend() {
  if (Clock::now() - batch_begun_ > kLongestDelay) {
    end_block();
    write_batch_if_space_is_free();
  }
  if (loop_.is_writing()) loop_.run_once(0s);
}

void Writer::flush() {
  end_block();
  write_batch();
  await_write();
}

void Writer::finish(End end) {
  flush();
  const std::optional<Failure> failure = std::exchange(failure_, std::nullopt);
  if (failure) end = {failure->cause, 0};
  if (failure && ftruncate(file_.get(), static_cast<off_t>(size_)) == 0)
    lseek(file_.get(), 0, SEEK_END);
  size_limit_ += kRoomForEnd;
  room_ = nullptr;
  add(Kind::kEnd, 0, encode(end));
  flush();
  if (failure) failure_ = failure;
}

std::string Writer::ending_block(End end) const {
  const std::string body = encode(end);
  const std::string entry =
      std::string(bytes_of(EntryHeader{Kind::kEnd, 0, static_cast<std::uint32_t>(body.size())})) +
      body;
  std::string frame(ZSTD_compressBound(entry.size()), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), entry.data(), entry.size(), kLevel));
  return std::string(bytes_of(BlockHeader{static_cast<std::uint32_t>(frame.size()),
                                          checksum_of(block_count_, frame)})) +
         frame;
}

}  // namespace mvx::recording

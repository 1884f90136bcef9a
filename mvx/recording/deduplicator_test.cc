// What repeats is stored once, and all is read back as it was written.
#include <catch2/catch.hpp>
#include <map>
#include <random>

#include "mvx/base/file.h"
#include "mvx/recording/test_support.h"
#include "mvx/recording/writer.h"

namespace mvx::recording {
namespace {

constexpr std::size_t kKibibyte = 1024;
// Stands for the pieces among the slots.
constexpr std::uint32_t kPieces = UINT16_MAX;

std::string random_bytes(std::size_t size, unsigned seed) {
  std::mt19937_64 random(seed);
  std::string bytes;
  while (bytes.size() < size) bytes += bytes_of(random());
  bytes.resize(size);
  return bytes;
}

// As the leader writes a buffer, with at most `most` bytes in each frame.
std::string frames_with(std::string_view payload, std::size_t most = ringbuf::kMaxFrameSize) {
  std::string frames;
  for (; !payload.empty(); payload.remove_prefix(std::min(most, payload.size()))) {
    const std::string_view body = payload.substr(0, most);
    frames += bytes_of(
        ringbuf::Frame{static_cast<std::uint32_t>(body.size()), protocol::frames::Output::kTag, 0});
    frames += body;
    frames.append(-frames.size() % 8, '\0');
  }
  return frames;
}

class Recording {
 public:
  Recording() {
    writer.add(Kind::kArgument, 0, "echo");
    writer.add(Kind::kSettings, 0, encode(Settings{}));
  }

  // Returns by how much the file has grown.
  std::size_t add(std::uint32_t slot, std::string_view bytes) {
    const std::uint64_t before = writer.size();
    writer.add(slot == kPieces ? Kind::kPiece : Kind::kFrames, slot, bytes);
    writer.flush();
    written_[slot] += bytes;
    return writer.size() - before;
  }

  void check_reads_back() {
    writer.flush();
    Reader reader(reopen(writer.descriptor(), O_RDONLY), "input");
    std::map<std::uint32_t, std::string> read;
    while (const std::optional<Entry> entry = reader.next(writer.size())) {
      if (entry->kind != (entry->subject == kPieces ? Kind::kPiece : Kind::kFrames))
        FAIL("an entry has changed its kind");
      read[entry->subject] += entry->body;
    }
    CHECK((read == written_));
  }

  Writer writer{file_with({}), UINT64_MAX};

 private:
  std::map<std::uint32_t, std::string> written_;
};

TEST_CASE("a file is stored once, whichever thread has it and however that cuts it up") {
  const std::string file = random_bytes(200 * kKibibyte + 3, 1);
  Recording recording;
  CHECK(recording.add(1, frames_with(file)) > file.size());
  CHECK(recording.add(2, frames_with(file)) < kKibibyte);
  CHECK(recording.add(kPieces, file) < kKibibyte);
  CHECK(recording.add(3, frames_with(file, 4096)) < kKibibyte);
  CHECK(recording.add(3, frames_with(file.substr(4096), protocol::Chunk::kMaxSize)) < kKibibyte);
  recording.check_reads_back();
}

TEST_CASE("a payload that differs in one byte is read back with that byte") {
  const std::string first = random_bytes(2 * kKibibyte + 5, 2);
  Recording recording;
  recording.add(0, frames_with(first));
  for (std::size_t at = first.size() - 1; at < first.size(); at -= 27) {
    std::string changed = first;
    changed[at] = static_cast<char>(~changed[at]);
    CHECK(recording.add(0, frames_with(changed)) < first.size() / 2);
  }
  recording.check_reads_back();
}

TEST_CASE("bytes that are not whole frames are stored as they are") {
  const std::string frames = frames_with(random_bytes(40 * kKibibyte, 3));
  Recording recording;
  for (const std::size_t cut : {0, 3, 8, 5000, 16392, 16400}) {
    recording.add(0, frames.substr(0, cut));
    recording.add(0, frames.substr(cut));
  }
  recording.check_reads_back();
}

TEST_CASE("what the newest bytes have replaced is stored again") {
  const std::string oldest = random_bytes(kBlockSize, 4);
  Recording recording;
  recording.add(kPieces, oldest);
  // These are kept whole, since none has an anchor but its start.
  for (std::uint64_t count = 1; count < KeptBytes::kCapacity / kBlockSize; ++count)
    recording.add(kPieces, std::string(bytes_of(count)).append(kBlockSize - sizeof count, '\0'));
  const std::string_view start = std::string_view(oldest).substr(0, 8 * kKibibyte);
  CHECK(recording.add(0, frames_with(start)) < kKibibyte);
  // The new bytes go where the ones that follow them would have been repeated from.
  recording.add(0, frames_with(random_bytes(4 * kKibibyte, 5).append(start)));
  recording.add(kPieces, random_bytes(kBlockSize, 6));
  CHECK(recording.add(kPieces, oldest) > oldest.size() - start.size());
  CHECK(recording.add(kPieces, oldest) < kKibibyte);
  recording.check_reads_back();
}

TEST_CASE("a repeat of what has not been kept is damage") {
  const Repeat repeat = GENERATE(Repeat{0, 1025}, Repeat{1024, 1}, Repeat{UINT32_MAX, 2});
  Recording recording;
  recording.add(kPieces, random_bytes(1024, 7));
  recording.writer.add(Kind::kRepeatedPiece, kPieces, bytes_of(repeat));
  CHECK_THROWS_WITH(recording.check_reads_back(), Catch::Contains("has not been kept"));
}

}  // namespace
}  // namespace mvx::recording

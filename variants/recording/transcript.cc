#include "variants/recording/transcript.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "variants/descriptors/table.h"
#include "variants/engine/buffers.h"

namespace variants {
namespace {

// Holding::standard_streams has this bit once it is known, and one for each that is the same file.
constexpr std::uint8_t kKnown = 1;
constexpr dev_t kDevNull = 1 << 8 | 3;

std::uint8_t find_standard_streams(int descriptor) {
  struct stat status{};
  sys(SYS_fstat, descriptor, &status);
  std::uint8_t found = kKnown;
  for (const int number : {STDOUT_FILENO, STDERR_FILENO}) {
    const struct stat& stream = settings().standard_streams[number];
    if (stream.st_dev == status.st_dev && stream.st_ino == status.st_ino) found |= 1U << number;
  }
  // Programs open /dev/null for themselves, and that is not mvx's stream even if mvx has it too.
  return status.st_rdev == kDevNull && descriptor > STDERR_FILENO ? kKnown : found;
}

// `fill(to, offset, size)` returns how many bytes it has put there.
void write_notes(Replica& replica, int stream, std::size_t size, auto fill) {
  for (std::size_t done = 0; done < size; done += protocol::Chunk::kMaxSize) {
    const std::size_t wanted = std::min(protocol::Chunk::kMaxSize, size - done);
    const auto fill_piece = [&](std::byte* to) { return fill(to, done, wanted); };
    const std::uint64_t number = the_variant.run().note_count++;
    stream == STDOUT_FILENO
        ? replica.writer.write_chunk<frames::Stdout>(number, wanted, fill_piece)
        : replica.writer.write_chunk<frames::Stderr>(number, wanted, fill_piece);
  }
}

}  // namespace

int standard_stream_of(const Replica& replica, int descriptor) {
  if (!replica.records() || !the_variant.run().is_recorded) return 0;
  Descriptor& held = descriptor_at(replica, descriptor);
  if (held.is_peer) return 0;
  if (held.standard_streams == 0 || replica.thread.process->borrows_memory)
    held.standard_streams = find_standard_streams(descriptor);
  if (held.standard_streams == kKnown) return 0;
  const bool is_stdout = (held.standard_streams >> STDOUT_FILENO & 1) != 0;
  const bool is_stderr = (held.standard_streams >> STDERR_FILENO & 1) != 0;
  return is_stderr && (!is_stdout || descriptor == STDERR_FILENO) ? STDERR_FILENO : STDOUT_FILENO;
}

void note_output(const Call& call, std::size_t size) {
  const int stream = standard_stream_of(call.replica, static_cast<int>(call.real[0]));
  if (stream == 0) return;
  if (call.description.does(Action::kSendFile)) {
    const auto file = static_cast<int>(call.real[1]);
    const long end = load<long>(call.real[2]).value_or(sys(SYS_lseek, file, 0, SEEK_CUR));
    return write_notes(
        call.replica, stream, size, [&](std::byte* to, std::size_t offset, std::size_t count) {
          return std::max(sys(SYS_pread64, file, to, count, end - size + offset), 0L);
        });
  }
  for_each_data_segment(
      call.description, call.real, {0, size}, [&](Address start, std::size_t length) {
        write_notes(call.replica, stream, length,
                    [&](std::byte* to, std::size_t offset, std::size_t count) {
                      return interpose::copy_readable_part(to, start + offset, count);
                    });
      });
}

}  // namespace variants

#include "variants/transcript.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "interpose/program_memory.h"
#include "variants/arguments.h"
#include "variants/holdings.h"

namespace variants {
namespace {

using interpose::address_of;
using protocol::Note;

// Holding::standard_streams has this bit once it is known, and one for each that is the same file.
constexpr std::uint8_t kKnown = 1;
constexpr dev_t kDevNull = 1 << 8 | 3;

std::uint8_t find_standard_streams(int descriptor) {
  struct stat status{};
  sys(SYS_fstat, descriptor, &status);
  std::uint8_t found = kKnown;
  for (const int number : {STDOUT_FILENO, STDERR_FILENO}) {
    const struct stat& stream = the_variant.run().standard_streams[number];
    if (stream.st_dev == status.st_dev && stream.st_ino == status.st_ino) found |= 1U << number;
  }
  // Programs open that for themselves.
  return status.st_rdev == kDevNull && descriptor > STDERR_FILENO ? kKnown : found;
}

std::optional<Note> note_for(const Replica& replica, int descriptor) {
  if (!replica.records() || !the_variant.run().is_recorded) return std::nullopt;
  Holding& held = holding(replica, descriptor);
  if (held.is_peer) return std::nullopt;
  if (held.standard_streams == 0 || replica.thread.process->borrows_memory)
    held.standard_streams = find_standard_streams(descriptor);
  if (held.standard_streams == kKnown) return std::nullopt;
  const bool is_stdout = (held.standard_streams >> STDOUT_FILENO & 1) != 0;
  const bool is_stderr = (held.standard_streams >> STDERR_FILENO & 1) != 0;
  return is_stderr && (!is_stdout || descriptor == STDERR_FILENO) ? Note::kStderr : Note::kStdout;
}

// `fill(to, offset, size)` returns how many bytes it has put there.
template <typename Fill>
void write_notes(Replica& replica, Note note, std::size_t size, Fill fill) {
  constexpr std::size_t kNumberSize = sizeof(std::uint64_t);
  constexpr std::size_t kPieceSize = ringbuf::kMaxFrameSize - kNumberSize;
  for (std::size_t done = 0; done < size; done += kPieceSize) {
    const std::size_t wanted = std::min(kPieceSize, size - done);
    std::byte* body = replica.producer().reserve(kNumberSize + wanted);
    *reinterpret_cast<std::uint64_t*>(body) = the_variant.run().note_count++;
    replica.producer().commit(static_cast<std::uint16_t>(Tag::kNote),
                              static_cast<std::uint16_t>(note),
                              kNumberSize + fill(body + kNumberSize, done, wanted));
  }
}

void note_sent_file(const Call& call, Note note, std::size_t size) {
  const auto file = static_cast<int>(call.real[1]);
  const long end = interpose::load<long>(call.real[2]).value_or(sys(SYS_lseek, file, 0, SEEK_CUR));
  write_notes(call.replica, note, size, [&](std::byte* to, std::size_t offset, std::size_t count) {
    return std::max(sys(SYS_pread64, file, to, count, end - size + offset), 0L);
  });
}

}  // namespace

bool is_transcribed(const Replica& replica, int descriptor) {
  return note_for(replica, descriptor).has_value();
}

void note_output(const Call& call, std::size_t size) {
  using syscalls::Kind;
  const Kind kind = call.description.arguments[1].kind;
  const bool sends = kind == Kind::kData || kind == Kind::kDataVector || kind == Kind::kMessageIn ||
                     call.number == SYS_sendfile;
  const std::optional<Note> note =
      sends ? note_for(call.replica, static_cast<int>(call.real[0])) : std::nullopt;
  if (mostly(!note)) return;
  const auto note_memory = [&](Address start, std::size_t length) {
    write_notes(call.replica, *note, length,
                [&](std::byte* to, std::size_t offset, std::size_t count) {
                  return interpose::copy_readable_part(to, start + offset, count);
                });
  };
  if (kind == Kind::kData) {
    note_memory(call.real[1], size);
  } else if (kind == Kind::kDataVector) {
    for_each_segment(call.real[1], static_cast<std::uint32_t>(call.real[2]), {0, size},
                     note_memory);
  } else if (kind == Kind::kMessageIn) {
    const msghdr message = interpose::load<msghdr>(call.real[1]).value_or(msghdr{});
    for_each_segment(address_of(message.msg_iov), message.msg_iovlen, {0, size}, note_memory);
  } else {
    note_sent_file(call, *note, size);
  }
}

}  // namespace variants

#include "variants/file_contents.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "interpose/program_memory.h"
#include "variants/channel.h"
#include "variants/divergence.h"
#include "variants/exchange.h"

namespace variants {
namespace {

constexpr std::size_t kOffsetSize = sizeof(std::uint64_t);
constexpr std::size_t kPieceSize = ringbuf::kMaxFrameSize - kOffsetSize;
constexpr std::size_t kReadSize = 256 * interpose::kKiB;

void send_pieces(Replica& replica, std::uint64_t offset, Address start, std::size_t size) {
  for (std::size_t done = 0; done < size; done += kPieceSize) {
    const std::size_t wanted = std::min(kPieceSize, size - done);
    std::byte* body = replica.producer().reserve(kOffsetSize + wanted);
    const std::span piece(body + kOffsetSize,
                          interpose::copy_readable_part(body + kOffsetSize, start + done, wanted));
    if (std::ranges::all_of(piece, [](std::byte byte) { return byte == std::byte{}; })) continue;
    *reinterpret_cast<std::uint64_t*>(body) = offset + done;
    replica.producer().commit(static_cast<std::uint16_t>(Tag::kContents), 0,
                              kOffsetSize + piece.size());
  }
}

// Finds holes. That takes a seek, and the program's own position may be in use by another process.
// Nor can the monitor open the file again, since closing that would release the program's locks. So
// the coordinator looks.
std::uint64_t skip_hole(Replica& replica, int descriptor, std::uint64_t offset) {
  protocol::Message request = make_message(replica, protocol::Topic::kFindData);
  request.offset = replica.counters().offset_answer = offset;
  ask(replica, request, descriptor);
  return std::max<std::uint64_t>(offset, interpose::align_down(replica.counters().offset_answer));
}

}  // namespace

void send_file(Replica& replica, int descriptor, interpose::Range part) {
  // Whole pages are read into whole pages, in case the file is open with O_DIRECT.
  const std::span buffer = replica.map_scratch().first(kReadSize);
  constexpr unsigned kReadsPerSearch = 4;
  unsigned empty_reads = 0;
  for (std::uint64_t offset = part.start; offset < part.end;) {
    const long size = sys(SYS_pread64, descriptor, buffer.data(),
                          std::min(buffer.size(), interpose::align_up(part.end - offset)), offset);
    if (size <= 0) break;
    const std::uint64_t position = replica.producer().position();
    send_pieces(replica, offset, interpose::address_of(buffer.data()), size);
    offset += size;
    // Asking takes as long as reading a megabyte of zeroes.
    empty_reads = replica.producer().position() == position ? empty_reads + 1 : 0;
    if (empty_reads % kReadsPerSearch == kReadsPerSearch - 1)
      offset = skip_hole(replica, descriptor, offset);
  }
  replica.drop_scratch();
  replica.write(Tag::kContents);
}

void send_memory(Replica& replica, Address start, std::size_t size) {
  send_pieces(replica, 0, start, size);
  replica.write(Tag::kContents);
}

void receive_contents(Call& call, int descriptor) {
  for (bool last = false; !last; call.replica.pop()) {
    const Frame& frame = expect(call, Tag::kContents);
    last = frame.size < kOffsetSize;
    const long size = static_cast<long>(frame.size) - static_cast<long>(kOffsetSize);
    if (!last && sys(SYS_pwrite64, descriptor, frame.body() + kOffsetSize, size,
                     body_of<std::uint64_t>(frame)) != size) {
      cannot_follow(call, "no room for a follower's copy of a file");
    }
  }
}

int receive_file(Call& call, std::uint64_t size) {
  const int descriptor = static_cast<int>(sys(SYS_memfd_create, "mvx-copy", MFD_CLOEXEC));
  if (failed(sys(SYS_ftruncate, descriptor, size))) {
    cannot_follow(call, "no room for a follower's copy of a file");
  }
  receive_contents(call, descriptor);
  return descriptor;
}

}  // namespace variants

#include "variants/memory/file_contents.h"

#include <sys/mman.h>

#include <algorithm>
#include <span>

#include "variants/engine/exchange.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

constexpr std::size_t kReadSize = 256 * kKiB;

void send_pieces(Replica& replica, std::uint64_t offset, Address start, std::size_t size) {
  for (std::size_t done = 0; done < size; done += protocol::Chunk::kMaxSize) {
    const std::size_t wanted = std::min(protocol::Chunk::kMaxSize, size - done);
    replica.writer.write_chunk<frames::Contents>(offset + done, wanted, [&](std::byte* to) {
      const std::span piece(to, interpose::copy_readable_part(to, start + done, wanted));
      const bool is_zero =
          std::ranges::all_of(piece, [](std::byte byte) { return byte == std::byte{}; });
      return is_zero ? 0 : piece.size();
    });
  }
}

// Finds holes. That takes a seek, and the program's own position may be in use by another process.
// Nor can the monitor open the file again, since closing that would release the program's locks. So
// the coordinator looks.
std::uint64_t skip_hole(Replica& replica, int descriptor, std::uint64_t offset) {
  Message request = make_message(replica, Topic::kFindData);
  request.offset = replica.counters().offset_answer = offset;
  ask(replica, request, descriptor);
  return std::max<std::uint64_t>(offset, interpose::align_down(replica.counters().offset_answer));
}

}  // namespace

void send_file(Replica& replica, int descriptor, Range part) {
  // Whole pages are read into whole pages, in case the file is open with O_DIRECT.
  const std::span buffer = replica.map_scratch().first(kReadSize);
  constexpr unsigned kReadsPerSearch = 4;
  unsigned empty_reads = 0;
  for (std::uint64_t offset = part.start; offset < part.end;) {
    const long size = sys(SYS_pread64, descriptor, buffer.data(),
                          std::min(buffer.size(), align_up(part.end - offset)), offset);
    if (size <= 0) break;
    const std::uint64_t position = replica.writer.position();
    send_pieces(replica, offset, address_of(buffer.data()), size);
    offset += size;
    // Asking for the next data takes as long as reading a megabyte of zeroes, so it is not done at
    // once.
    empty_reads = replica.writer.position() == position ? empty_reads + 1 : 0;
    if (empty_reads % kReadsPerSearch == kReadsPerSearch - 1)
      offset = skip_hole(replica, descriptor, offset);
  }
  replica.drop_scratch();
  replica.writer.mark<frames::Contents>();
}

void send_memory(Replica& replica, Address start, std::size_t size) {
  send_pieces(replica, 0, start, size);
  replica.writer.mark<frames::Contents>();
}

void receive_contents(Call& call, int descriptor) {
  for (; expect<frames::Contents>(call).is_whole<frames::Contents>(); call.replica.reader.pop()) {
    const auto [offset, bytes] = next_frame(call.replica).as<frames::Contents>();
    if (sys(SYS_pwrite64, descriptor, bytes.data(), bytes.size(), offset) != std::ssize(bytes))
      cannot_follow(call, "no room for a follower's copy of a file");
  }
  call.replica.reader.pop();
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

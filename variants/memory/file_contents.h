// Sending a file's contents through the ring, into a memfd of the follower's.
#pragma once

#include "variants/engine/call.h"

namespace variants {

bool is_all_zero(std::span<const std::byte> bytes);
// Whether a page can be read without a fault, which would be fatal in the real signal handler. One
// past the end of its file cannot.
bool lies_within_file(Address page);

// Finds holes. That takes a seek, and the program's own position may be in use by another process.
// Nor can the monitor open the file again, since closing that would release the program's locks. So
// the coordinator looks.
std::uint64_t skip_hole(Replica& replica, int descriptor, std::uint64_t offset);

// Calls `send(offset, memory)` for each piece of a file. Once that has sent nothing for a while,
// the rest of a hole is left out.
void read_file(Replica& replica, int descriptor, Range part, auto send) {
  constexpr std::size_t kReadSize = 256 * kKiB;
  // Asking for the next data takes as long as reading a megabyte of zeroes, so it is not done at
  // once.
  constexpr unsigned kReadsPerSearch = 4;
  if (part.start >= part.end) return;
  // Whole pages are read into whole pages, in case the file is open with O_DIRECT.
  const Address buffer = address_of(replica.map_scratch().data());
  unsigned empty_reads = 0;
  for (std::uint64_t offset = part.start; offset < part.end;) {
    const long size = sys(SYS_pread64, descriptor, buffer,
                          std::min(kReadSize, align_up(part.end - offset)), offset);
    if (size <= 0) break;
    const std::uint64_t position = replica.writer.position();
    const OwnMemory own(Range{buffer, buffer + size});
    send(offset, Range{buffer, buffer + size});
    offset += size;
    empty_reads = replica.writer.position() == position ? empty_reads + 1 : 0;
    if (empty_reads % kReadsPerSearch == kReadsPerSearch - 1)
      offset = skip_hole(replica, descriptor, offset);
  }
  replica.drop_scratch();
}

// For the leader. Zeroes are left out.
void send_file(Replica& replica, int descriptor, Range part);
void send_memory(Replica& replica, Address start, std::size_t size);

// For a follower.
void receive_contents(Call& call, int descriptor);
// The same into a new memfd of this size, which it returns.
int receive_file(Call& call, std::uint64_t size);

}  // namespace variants

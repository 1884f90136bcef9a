#include "variants/memory/file_contents.h"

#include <linux/futex.h>
#include <sys/mman.h>

#include <algorithm>
#include <span>

#include "variants/engine/exchange.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

void send_pieces(Replica& replica, std::uint64_t offset, Address start, std::size_t size) {
  for (std::size_t done = 0; done < size; done += protocol::Chunk::kMaxSize) {
    const std::size_t wanted = std::min(protocol::Chunk::kMaxSize, size - done);
    replica.writer.write_chunk<frames::Contents>(offset + done, wanted, [&](std::byte* to) {
      const std::span piece(to, interpose::copy_readable_part(to, start + done, wanted));
      return is_all_zero(piece) ? 0 : piece.size();
    });
  }
}

}  // namespace

bool is_all_zero(std::span<const std::byte> bytes) {
  // Each byte equals the next, and the first is zero.
  return bytes.empty() || (bytes[0] == std::byte{} &&
                           mvx_common_prefix(address_of(bytes.data()), address_of(bytes.data()) + 1,
                                             bytes.size() - 1) == std::ssize(bytes) - 1);
}

bool lies_within_file(Address page) {
  return sys(SYS_futex, page, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, page, 0) != -EFAULT;
}

std::uint64_t skip_hole(Replica& replica, int descriptor, std::uint64_t offset) {
  Message request = make_message(replica, Topic::kFindData);
  request.offset = replica.counters().offset_answer = offset;
  ask(replica, request, descriptor);
  return std::max<std::uint64_t>(offset, interpose::align_down(replica.counters().offset_answer));
}

void send_file(Replica& replica, int descriptor, Range part) {
  read_file(replica, descriptor, part, [&](std::uint64_t offset, Range memory) {
    send_pieces(replica, offset, memory.start, memory.size());
  });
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

#include "variants/engine/inputs.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <bit>
#include <span>

#include "interpose/syscalls/layouts.h"

namespace variants {
namespace {

using syscalls::Kind;
using syscalls::Layout;

constexpr std::size_t kMaxArgumentLength = 128 * kKiB;

void check_bytes(Call& call, int index, std::span<const std::byte> bytes) {
  const OwnMemory own(bytes.data(), bytes.size());
  check_memory(call, {index}, address_of(bytes.data()), bytes.size());
}

void check_struct(Call& call, int index, Layout layout) {
  std::array<std::byte, syscalls::kMaxLayoutSize> storage;
  const std::span bytes = std::span(storage).first(size_of(layout));
  const bool readable = copy_from_program(bytes.data(), call.arguments[index], bytes.size());
  if (!readable) std::ranges::fill(bytes, std::byte{});
  clear_ignored(layout, bytes);
  for (const syscalls::PointerField field : pointer_fields(layout)) {
    std::uint64_t word = 0;
    __builtin_memcpy(&word, &bytes[field.offset], sizeof word);
    __builtin_memset(&bytes[field.offset], 0, sizeof word);
    field.cookie ? pair_cookie(call, word) : check_address(call, index, word);
  }
  check_bytes(call, index, readable ? bytes : bytes.first(0));
}

void check_sockaddr(Call& call, int index, Address address, std::size_t size) {
  std::array<std::byte, sizeof(sockaddr_storage)> storage;
  if (size > storage.size() || !copy_from_program(storage.data(), address, size)) size = 0;
  syscalls::clear_ignored_in_sockaddr(std::span(storage).first(size));
  check_bytes(call, index, std::span(storage).first(size));
}

void check_strings(Call& call, int index) {
  for (Address at = call.arguments[index];; at += sizeof(Address)) {
    const Address text = load<Address>(at).value_or(0);
    check_string(call, index, text, kMaxArgumentLength);
    if (text == 0) return;
  }
}

void check_outgoing_message(Call& call, int index, Address address, Range part) {
  const msghdr message = load_message(address);
  check_sockaddr(call, index, address_of(message.msg_name), message.msg_namelen);
  check_value(call, index, std::array{message.msg_iovlen, message.msg_controllen});
  check_vector(call, index, address_of(message.msg_iov), message.msg_iovlen, part);
  for_each_control_message(message, [&](Address start, const auto& header) {
    check_memory(call, {index}, start, header.length);
  });
}

void check_incoming_message(Call& call, int index, Address address, std::size_t position) {
  const msghdr message = load_message(address);
  call.address_room[position] = message.msg_name != nullptr ? message.msg_namelen : 0;
  check_value(call, index,
              std::array<std::uint64_t, 3>{
                  call.address_room[position], message.msg_controllen,
                  size_of_vector(address_of(message.msg_iov), message.msg_iovlen)});
}

void check_poll_set(Call& call, int index, std::uint64_t count) {
  std::array<pollfd, 256> batch;
  for (Address at = call.arguments[index]; count != 0; at += sizeof batch) {
    const std::span entries = std::span(batch).first(std::min(count, batch.size()));
    if (!copy_from_program(entries.data(), at, entries.size_bytes())) return;
    for (pollfd& entry : entries)
      entry = entry.fd < 0 ? pollfd{-1, 0, 0} : pollfd{entry.fd, entry.events, 0};
    check_bytes(call, index, std::as_bytes(entries));
    count -= entries.size();
  }
}

void check_select_set(Call& call, int index, int bits) {
  if (bits <= 0) return;
  check_memory(call, {index}, call.arguments[index], bits / 8);
  if (bits % 8 == 0) return;
  const auto rest = load<std::uint8_t>(call.arguments[index] + bits / 8).value_or(0);
  check_value(call, index, rest & ((1U << bits % 8) - 1));
}

// One more than the program's highest descriptor below `end`, and at least FD_SETSIZE.
int end_of_descriptors(const Call& call, int end) {
  const interpose::HiddenDescriptors& hidden = call.replica.hidden();
  if (!hidden.contains(end - 1) && !failed(sys(SYS_fcntl, end - 1, F_GETFD))) return end;
  // The kernel's table has a power-of-two size, and select passes over numbers beyond it.
  const std::span bits = call.replica.map_scratch();
  int table_end = FD_SETSIZE;
  for (; table_end < end && table_end / 8 < std::ssize(bits); table_end *= 2) {
    timeval at_once{};
    bits[table_end / 8] = std::byte{1};
    const long result = sys(SYS_select, table_end + 1, bits.data(), nullptr, nullptr, &at_once);
    bits[table_end / 8] = {};
    if (result == 0 && failed(sys(SYS_fcntl, table_end, F_GETFD))) break;
  }
  call.replica.drop_scratch();
  end = std::min(end, table_end);
  while (end > FD_SETSIZE && (hidden.contains(end - 1) || failed(sys(SYS_fcntl, end - 1, F_GETFD))))
    --end;
  return end;
}

}  // namespace

void check_structured_input(Call& call, int index, Argument argument, std::uint64_t linked) {
  const Address address = call.arguments[index];
  switch (argument.kind) {
    case Kind::kStringArray:
      return check_strings(call, index);
    case Kind::kStruct:
    case Kind::kInOutStruct:
      return check_struct(call, index, Layout{argument.size});
    case Kind::kSockaddr:
      return check_sockaddr(call, index, address, linked);
    case Kind::kQueueMessage:
      return check_memory(call, {index, true}, address,
                          sizeof(long) + std::min(linked, kMaxArraySize));
    case Kind::kMessageIn:
      return check_outgoing_message(call, index, address, {0, data_compared_first()});
    case Kind::kMessagesIn:
      for (std::size_t i = 0; i < linked; ++i) {
        check_outgoing_message(call, index, address + i * sizeof(mmsghdr), kAllData);
      }
      return;
    case Kind::kMessageOut:
    case Kind::kMessagesOut:
      for (std::size_t i = 0; i < linked; ++i) {
        check_incoming_message(call, index, address + i * sizeof(mmsghdr), i);
      }
      return;
    case Kind::kOutVector:
      return check_value(call, index, size_of_vector(address, linked));
    case Kind::kOutSized:
      call.address_room[0] = load<socklen_t>(call.arguments[argument.link]).value_or(0);
      return check_value(call, argument.link, call.address_room[0]);
    case Kind::kPollSet:
      return check_poll_set(call, index, std::min(linked, kMaxArraySize));
    case Kind::kSelectSet:
      return check_select_set(call, index, static_cast<int>(linked));
    default:
      return;
  }
}

// select(getdtablesize(), ...) with a plain fd_set works because the kernel stops at the end of its
// table of descriptors. What lies after the set must be neither compared nor copied.
void limit_select_count(Call& call) {
  if (call.integer(0) <= FD_SETSIZE) return;
  int limit = FD_SETSIZE;
  // The limit is the size that the kernel's table would have without the monitor's descriptors.
  if (call.leads())
    limit = static_cast<int>(std::bit_ceil<unsigned>(end_of_descriptors(call, call.integer(0))));
  share(call, limit);
  call.real[0] = call.arguments[0] = std::min(call.integer(0), limit);
}

bool registers_agree(const Description& description, std::size_t index,
                     const Arguments& all_leaders, const Arguments& all_own) {
  const Argument argument = description.arguments[index];
  const std::uint64_t leaders = all_leaders[index];
  const std::uint64_t own = all_own[index];
  switch (argument.kind) {
    case Kind::kUnused:
    case Kind::kLength:
      return true;
    case Kind::kCreateMode: {
      const int flags = static_cast<int>(all_own[argument.link]);
      if ((flags & O_CREAT) == 0 && (flags & O_TMPFILE) != O_TMPFILE) return true;
      return static_cast<std::uint16_t>(leaders ^ own) == 0;
    }
    case Kind::kInt:
    case Kind::kDescriptor:
    case Kind::kPid:
      return static_cast<std::uint32_t>(leaders ^ own) == 0;
    case Kind::kLong:
      return leaders == own;
    case Kind::kAddress:
      return the_variant.corresponds(leaders, own);
    default:
      return (leaders == 0) == (own == 0);
  }
}

void check_rest_of_data(Call& call, int index, std::size_t sent) {
  for_each_data_segment(call, {data_compared_first(), sent}, [&](Address start, std::size_t size) {
    check_memory(call, {index, true}, start, size);
  });
}

}  // namespace variants

// Comparing what a call passes to the kernel.
#include <fcntl.h>
#include <linux/limits.h>
#include <poll.h>

#include <bit>

#include "interpose/syscalls/layouts.h"
#include "variants/arguments.h"
#include "variants/divergence.h"
#include "variants/exchange.h"

namespace variants {
namespace {

using interpose::address_of;
using interpose::copy_from_program;
using interpose::load;
using interpose::Range;
using protocol::DivergenceKind;
using syscalls::Argument;
using syscalls::Kind;
using syscalls::Layout;

constexpr std::size_t kMaxArgumentLength = 128 * interpose::kKiB;
// The kernel refuses longer arrays, all of them without reading.
constexpr std::size_t kMaxArraySize = 16 * interpose::kMiB;
constexpr Range kAllData{0, UINT64_MAX};

// Where another build has things, how long it is willing to wait, and how much room it has for an
// answer.
bool may_differ(const Call& call, std::size_t index) {
  if (call.description.arguments[index].kind == Kind::kAddress) return true;
  if (call.number == SYS_epoll_pwait) return index == 2 || index == 3;
  if (call.number == SYS_poll) return index == 2;
  return call.number == SYS_getcwd ? index == 1
                                   : (call.number == SYS_getdents64 && index == 2) ||
                                         (call.number == SYS_readlinkat && index == 3);
}

void check_bytes(Call& call, int index, std::span<const std::byte> bytes) {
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

std::uint64_t check_vector(Call& call, int index, Address vector, std::uint64_t count, Range part) {
  return for_each_segment(vector, count, part, [&](Address address, std::size_t size) {
    check_memory(call, {index, true}, address, size);
  });
}

std::uint64_t vector_size(Address vector, std::uint64_t count) {
  return for_each_segment(vector, count, {}, [](Address, std::size_t) {});
}

void check_total(Call& call, int index, std::uint64_t total) {
  std::uint64_t leaders = total;
  share(call, leaders);
  if (leaders != total) diverge(call, DivergenceKind::kData, index);
}

void check_outgoing_message(Call& call, int index, Address address, Range part) {
  const msghdr message = load<msghdr>(address).value_or(msghdr{});
  check_sockaddr(call, index, address_of(message.msg_name), message.msg_namelen);
  check_value(call, index, std::array{message.msg_iovlen, message.msg_controllen});
  check_total(call, index,
              check_vector(call, index, address_of(message.msg_iov), message.msg_iovlen, part));
  for_each_control_message(message, [&](Address start, const auto& header) {
    check_memory(call, {index}, start, header.length);
  });
}

void check_incoming_message(Call& call, int index, Address address, std::size_t position) {
  const msghdr message = load<msghdr>(address).value_or(msghdr{});
  call.address_room[position] = message.msg_name != nullptr ? message.msg_namelen : 0;
  check_value(
      call, index,
      std::array<std::uint64_t, 3>{call.address_room[position], message.msg_controllen,
                                   vector_size(address_of(message.msg_iov), message.msg_iovlen)});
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
      return check_value(call, index, vector_size(address, linked));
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

void check_input(Call& call, int index, Argument argument) {
  const Address address = call.arguments[index];
  const std::uint64_t linked = call.amount_for(argument);
  const Kind kind = argument.kind;
  if (kind == Kind::kOut || kind == Kind::kOutResult) return;
  if (kind == Kind::kIn || kind == Kind::kInOut) {
    check_memory(call, {index}, address,
                 mostly(linked <= kMaxArraySize) ? linked * argument.size : 0);
  } else if (kind == Kind::kData) {
    check_memory(call, {index, true}, address, std::min(linked, data_compared_first()));
  } else if (kind == Kind::kPath || kind == Kind::kString) {
    check_string(call, index, address, PATH_MAX);
  } else if (kind == Kind::kDataVector) {
    check_total(call, index,
                check_vector(call, index, address, linked, {0, data_compared_first()}));
  } else {
    apart<check_structured_input>(call, index, argument, linked);
  }
}

// One more than the program's highest descriptor below `end`, and at least FD_SETSIZE.
int end_of_descriptors(const Call& call, int end) {
  const interpose::HiddenDescriptors& hidden = call.thread().process->hidden;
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

// select(getdtablesize(), ...) with a plain fd_set works because the kernel stops at the end of its
// table of descriptors. What lies after the set must be neither compared nor copied.
void limit_select_count(Call& call) {
  if (call.integer(0) <= FD_SETSIZE) return;
  int limit = FD_SETSIZE;
  // That is the size which the table would have without the monitor's descriptors.
  if (call.replica.leads())
    limit = static_cast<int>(std::bit_ceil<unsigned>(end_of_descriptors(call, call.integer(0))));
  share(call, limit);
  call.real[0] = call.arguments[0] = std::min(call.integer(0), limit);
}

}  // namespace

void limit_counts(Call& call) {
  if (seldom(call.number == SYS_sendmmsg || call.number == SYS_recvmmsg)) {
    call.real[2] = call.arguments[2] = std::min(call.amount(2), Call::kMaxMessages);
  }
}

bool registers_agree(const syscalls::Description& description, std::size_t index,
                     const syscalls::Arguments& all_leaders, const syscalls::Arguments& all_own) {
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

void compare_registers(Call& call) {
  if (call.leaders.number != call.number) diverge(call, DivergenceKind::kCall);
  for (const int i : call.description.used) {
    if (!registers_agree(call.description, i, call.leaders.arguments, call.arguments) &&
        !(call.replica.loose() && may_differ(call, i)))
      diverge(call, DivergenceKind::kArguments, i);
  }
}

void check_inputs(Call& call) {
  if (seldom(call.description.arguments[1].kind == Kind::kSelectSet))
    apart<limit_select_count>(call);
  for (const int i : call.description.in_memory) {
    const Argument argument = call.description.arguments[i];
    if (argument.kind == Kind::kLength) {
      if (call.replica.follows() && call.leaders.arguments[i] != call.arguments[i]) {
        diverge(call, DivergenceKind::kData, i);
      }
    } else if (call.arguments[i] != 0 || argument.kind == Kind::kStringArray) {
      check_input(call, i, argument);
    }
  }
}

void check_rest_of_data(Call& call, std::size_t index, std::size_t sent) {
  const Argument argument = call.description.arguments[index];
  const Address address = call.arguments[index];
  const Range rest{data_compared_first(), sent};
  const int position = static_cast<int>(index);
  if (argument.kind == Kind::kData) {
    check_memory(call, {position, true}, address + rest.start, rest.size());
  } else if (argument.kind == Kind::kDataVector) {
    check_vector(call, position, address, call.amount(argument.link), rest);
  } else if (const auto message = load<msghdr>(address)) {
    check_vector(call, position, address_of(message->msg_iov), message->msg_iovlen, rest);
  }
}

}  // namespace variants

// Finding a call's buffers in the program's memory.
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>

#include "variants/engine/call.h"

namespace variants {

// Calls `visit(address, size)` for the parts of an array of iovecs that hold the bytes in `wanted`.
// Returns the size of all of them.
template <typename Visit>
std::uint64_t for_each_segment(Address vector, std::uint64_t count, Range wanted, Visit visit) {
  std::uint64_t offset = 0;
  for (std::uint64_t i = 0; i < count && count <= UIO_MAXIOV; ++i) {
    const auto segment = load<iovec>(vector + i * sizeof(iovec));
    if (!segment || segment->iov_len > INT64_MAX - offset) break;
    const std::uint64_t start = std::max(offset, wanted.start);
    const std::uint64_t end = std::min(offset + segment->iov_len, wanted.end);
    if (start < end) visit(address_of(segment->iov_base) + (start - offset), end - start);
    offset += segment->iov_len;
  }
  return offset;
}

inline constexpr Range kAllData{0, UINT64_MAX};

inline std::uint64_t size_of_vector(Address vector, std::uint64_t count) {
  return for_each_segment(vector, count, {}, [](Address, std::size_t) {});
}

// An empty one if it cannot be read.
inline msghdr load_message(Address address) { return load<msghdr>(address).value_or(msghdr{}); }

// The same as for_each_segment() for the data that a call reads or writes, which is in its second
// argument: in one buffer, an array of iovecs or a message.
std::uint64_t for_each_data_segment(const Description& row, const Arguments& arguments,
                                    Range wanted, auto visit) {
  using enum syscalls::Kind;
  const Argument data = row.arguments[1];
  if (data.is(kMessageIn) || data.is(kMessageOut)) {
    const msghdr message = load_message(arguments[1]);
    return for_each_segment(address_of(message.msg_iov), message.msg_iovlen, wanted, visit);
  }
  const std::uint64_t amount = row.amount_for(arguments, data);
  if (data.is(kDataVector) || data.is(kOutVector))
    return for_each_segment(arguments[1], amount, wanted, visit);
  if (!data.is(kData) && !data.is(kOutResult)) return 0;
  const std::uint64_t end = std::min(amount, wanted.end);
  if (wanted.start < end) visit(arguments[1] + wanted.start, end - wanted.start);
  return amount;
}

std::uint64_t for_each_data_segment(const Call& call, Range wanted, auto visit) {
  return for_each_data_segment(call.description, call.arguments, wanted, visit);
}

inline Range first_data_segment(const Call& call) {
  Range first;
  for_each_data_segment(call, kAllData, [&](Address start, std::size_t size) {
    if (first.size() == 0) first = {start, start + size};
  });
  return first;
}

inline std::uint64_t size_of_data(const Call& call) {
  return for_each_data_segment(call, {}, [](Address, std::size_t) {});
}

// Calls `visit(address, header)` for each control message that is whole.
template <typename Visit>
void for_each_control_message(const msghdr& message, Visit visit) {
  struct Header {
    std::size_t length;
    int level;
    int type;
  };
  const Address start = address_of(message.msg_control);
  for (std::size_t at = 0; at + sizeof(Header) <= message.msg_controllen;) {
    const auto header = load<Header>(start + at);
    if (!header || header->length < sizeof(Header) ||
        header->length > message.msg_controllen - at) {
      return;
    }
    visit(start + at, *header);
    at += CMSG_ALIGN(header->length);
  }
}

// Calls `visit(message)` for each message of a call: the first `count` if it takes several, and
// none if `count` is an error.
void for_each_message(const Call& call, long count, auto visit) {
  using enum syscalls::Kind;
  const Argument data = call.description.arguments[1];
  if (!data.is(kMessagesIn) && !data.is(kMessagesOut))
    count = count >= 0 && (data.is(kMessageIn) || data.is(kMessageOut)) ? 1 : 0;
  for (long i = 0; i < count; ++i) visit(load_message(call.arguments[1] + i * sizeof(mmsghdr)));
}

// The same for each descriptor that those messages pass.
void for_each_passed_descriptor(const Call& call, long count, auto visit) {
  for_each_message(call, count, [&](const msghdr& message) {
    for_each_control_message(message, [&](Address start, const auto& part) {
      if (part.level != SOL_SOCKET || part.type != SCM_RIGHTS) return;
      for (std::size_t at = sizeof part; at < part.length; at += sizeof(int))
        visit(load<int>(start + at).value_or(-1));
    });
  });
}

constexpr bool receives_messages(const Description& row) {
  return row.arguments[1].is(syscalls::Kind::kMessageOut) ||
         row.arguments[1].is(syscalls::Kind::kMessagesOut);
}

// The two descriptors that a call with Action::kMakePair has made.
inline std::array<int, 2> pair_made_by(const Call& call) {
  return load<std::array<int, 2>>(call.arguments[*call.description.after_call])
      .value_or(std::array{-1, -1});
}

}  // namespace variants

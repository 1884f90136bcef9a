// What the table says about a call's arguments, put into effect.
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>

#include "interpose/program_memory.h"
#include "variants/call.h"

namespace variants {

// A non-blocking write may take only a little of a huge buffer, again and again. So only this much
// is compared before the call, and the rest after it, as far as it was sent. Under lockstep that
// would be too late.
inline constexpr std::size_t kDataComparedFirst = 64 * interpose::kKiB;
inline std::size_t data_compared_first() {
  return the_variant.run().lockstep == protocol::Lockstep::kOff ? kDataComparedFirst : INT32_MAX;
}

// inputs.cc
void limit_counts(Call& call);
// A length always does, since it is compared after its data.
bool registers_agree(const syscalls::Description& description, std::size_t index,
                     const syscalls::Arguments& all_leaders, const syscalls::Arguments& all_own);
void compare_registers(Call& call);
void check_inputs(Call& call);
void check_rest_of_data(Call& call, std::size_t index, std::size_t sent);

// outputs.cc
void copy_outputs(Call& call, long result);
void make_room_for_new_descriptors(const Call& call, long result);
void make_room_for(const Replica& replica, int descriptor);

// Calls `visit(address, size)` for the parts of an array of iovecs that hold the bytes in `wanted`.
// Returns the size of all of them.
template <typename Visit>
std::uint64_t for_each_segment(Address vector, std::uint64_t count, interpose::Range wanted,
                               Visit visit) {
  std::uint64_t offset = 0;
  for (std::uint64_t i = 0; i < count && count <= UIO_MAXIOV; ++i) {
    const auto segment = interpose::load<iovec>(vector + i * sizeof(iovec));
    if (!segment || segment->iov_len > INT64_MAX - offset) break;
    const std::uint64_t start = std::max(offset, wanted.start);
    const std::uint64_t end = std::min(offset + segment->iov_len, wanted.end);
    if (start < end)
      visit(interpose::address_of(segment->iov_base) + (start - offset), end - start);
    offset += segment->iov_len;
  }
  return offset;
}

// Calls `visit(address, header)` for each control message that is whole.
template <typename Visit>
void for_each_control_message(const msghdr& message, Visit visit) {
  struct Header {
    std::size_t length;
    int level;
    int type;
  };
  const Address start = interpose::address_of(message.msg_control);
  for (std::size_t at = 0; at + sizeof(Header) <= message.msg_controllen;) {
    const auto header = interpose::load<Header>(start + at);
    if (!header || header->length < sizeof(Header) ||
        header->length > message.msg_controllen - at) {
      return;
    }
    visit(start + at, *header);
    at += CMSG_ALIGN(header->length);
  }
}

}  // namespace variants

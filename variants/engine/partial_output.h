// What the kernel stores beyond what a call's result accounts for. It fills a buffer until it meets
// a page that it cannot write, and then fails the call or counts only part of what it has stored.
// Nobody can tell how far it got, so the leader sends all that it may have reached.
#pragma once

#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <span>

#include "interpose/syscalls/layouts.h"
#include "variants/engine/buffers.h"
#include "variants/engine/call.h"
#include "variants/engine/reading.h"

namespace variants {

// Calls `visit(address, size)` for each buffer that the kernel may write for the call. Of those
// that take the data which its result counts, it gives no more than `data_limit` bytes.
template <typename Visit>
void for_each_output_buffer(const Call& call, std::uint64_t data_limit, Visit visit) {
  using enum syscalls::Kind;
  const auto visit_message = [&](Address header) {
    const msghdr message = load_message(header);
    visit(address_of(message.msg_name), message.msg_namelen);
    visit(address_of(message.msg_control), message.msg_controllen);
    for_each_segment(address_of(message.msg_iov), message.msg_iovlen, {0, data_limit}, visit);
  };
  for (const int i : call.description.after_call) {
    const Argument argument = call.description.arguments[i];
    const Address address = call.arguments[i];
    const std::uint64_t linked = std::min<std::uint64_t>(call.amount_for(argument), INT32_MAX);
    if (address == 0) continue;
    switch (argument.kind) {
      case kOut:
      case kOutInterrupted:
      case kInOut:
        visit(address, linked * argument.size);
        break;
      case kOutResult:
        visit(address, std::min(linked * argument.size, data_limit));
        break;
      case kOutSized:
        visit(call.arguments[argument.link], sizeof(socklen_t));
        visit(address, load<socklen_t>(call.arguments[argument.link]).value_or(0));
        break;
      case kOutVector:
        for_each_segment(address, linked, {0, data_limit}, visit);
        break;
      case kOutPages:
        visit(address, align_up(linked) / kPageSize);
        break;
      case kOutQueueMessage:
        visit(address, sizeof(long) + std::min<std::uint64_t>(call.arguments[2], INT32_MAX));
        break;
      case kOutSiginfo:
        visit(address, sizeof(siginfo_t));
        break;
      case kOutEpollEvents:
        visit(address, call.amount(2) * sizeof(epoll_event));
        break;
      case kMessageOut:
        visit(address, sizeof(msghdr));
        visit_message(address);
        break;
      case kMessagesIn:
      case kMessagesOut:
        for (std::size_t at = 0; at < std::min(linked, Call::kMaxMessages); ++at) {
          visit(address + at * sizeof(mmsghdr), sizeof(mmsghdr));
          if (argument.kind == kMessagesOut) visit_message(address + at * sizeof(mmsghdr));
        }
        break;
      case kInOutStruct:
        visit(address, size_of(syscalls::Layout{argument.size}));
        break;
      case kPollSet:
        visit(address, linked * sizeof(std::uint64_t));
        break;
      case kSelectSet:
        visit(address, (linked + 63) / 64 * sizeof(std::uint64_t));
        break;
      default:
        break;
    }
  }
}

// Whether a call that has filled only part of a buffer may have been stopped by the rest of it.
inline bool may_have_hit_bad_page(Address buffer, std::uint64_t size, long result) {
  const Address last = buffer + size - 1;
  return result > 0 && static_cast<std::uint64_t>(result) < size &&
         (buffer + result) / kPageSize != last / kPageSize && unlikely(!load<char>(last));
}

// For the leader: sends the call's output buffers as they are.
[[gnu::noinline]] void send_output_buffers(const Call& call, std::uint64_t data_limit);

// For a follower: takes over what the leader has sent that way, if anything.
[[gnu::noinline]] void take_output_buffers(Replica& replica);

[[gnu::noinline]] bool has_bad_end(const Call& call, long result);

// In all variants, after the real call and before its result is shared.
void share_partial_output(const AnyCall auto& call, long result) {
  if (call.follows()) {
    if (unlikely(next_is<frames::Stored>(call.replica))) take_output_buffers(call.replica);
  } else if (call.description.after_call.bits != 0) {
    const Argument data = call.description.arguments[1];
    if (unlikely(result == -EFAULT || result == -EIO) ||
        (data.is(syscalls::Kind::kOutResult) &&
         may_have_hit_bad_page(call.arguments[1], call.amount_for(data), result)) ||
        (unlikely(data.is(syscalls::Kind::kOutVector)) && has_bad_end(call, result)))
      send_output_buffers(call, UINT64_MAX);
  }
}

// Writes the program's memory as frames that say where it is from.
template <typename Kind>
void record_with_address(Replica& replica, Address address, std::size_t size) {
  for (std::size_t got = 1; size != 0 && got != 0; address += got, size -= got) {
    // Frames end at whole words, so that none holds part of a pointer.
    const std::size_t wanted =
        std::min(size, protocol::Chunk::kMaxSize - address % sizeof(Address));
    got = replica.writer.write_chunk<Kind>(address, wanted, [&](std::byte* to) {
      return interpose::copy_readable_part(to, address, wanted);
    });
  }
}

// Like copy_to_program, for bytes of which the kernel may have stored only some. A word that points
// to the same place in both variants is one that it has left alone.
void merge_into_program(Address to, std::span<const std::byte> leaders);

}  // namespace variants

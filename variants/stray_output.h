// What the kernel stores beyond what a call's result accounts for. It fills a buffer until it meets
// a page that it cannot write, and then fails the call or counts only part of what it has stored.
// Nobody can tell how far it got, so the leader sends all that it may have reached.
#pragma once

#include <sys/epoll.h>

#include "interpose/syscalls/layouts.h"
#include "variants/arguments.h"
#include "variants/call.h"

namespace variants {

// Calls `visit(address, size)` for each buffer that the kernel may write for the call. Of those
// that take the data which its result counts, it gives no more than `data_limit` bytes.
template <typename Visit>
void for_each_output_buffer(const Call& call, std::uint64_t data_limit, Visit visit) {
  using enum syscalls::Kind;
  const auto visit_message = [&](Address header) {
    const msghdr message = interpose::load<msghdr>(header).value_or(msghdr{});
    visit(interpose::address_of(message.msg_name), message.msg_namelen);
    visit(interpose::address_of(message.msg_control), message.msg_controllen);
    for_each_segment(interpose::address_of(message.msg_iov), message.msg_iovlen, {0, data_limit},
                     visit);
  };
  for (const int i : call.description.after_call) {
    const syscalls::Argument argument = call.description.arguments[i];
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
        visit(address, interpose::load<socklen_t>(call.arguments[argument.link]).value_or(0));
        break;
      case kOutVector:
        for_each_segment(address, linked, {0, data_limit}, visit);
        break;
      case kOutPages:
        visit(address, interpose::align_up(linked) / interpose::kPageSize);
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
         (buffer + result) / interpose::kPageSize != last / interpose::kPageSize &&
         seldom(!interpose::load<char>(last));
}

// For the leader: sends the call's output buffers as they are.
void send_output_buffers(const Call& call, std::uint64_t data_limit);

// In all variants, after the real call and before its result is shared.
void share_stray_output(Call& call, long result);

// Like copy_to_program, for bytes of which the kernel may have stored only some. A word that points
// to the same place in both variants is one that it has left alone.
void merge_into_program(Address to, std::span<const std::byte> leaders);

}  // namespace variants

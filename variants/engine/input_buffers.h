// Finding all the memory that the kernel may read for a call.
#pragma once

#include <linux/limits.h>

#include "interpose/syscalls/layouts.h"
#include "variants/engine/buffers.h"
#include "variants/engine/call.h"

namespace variants {

// Calls `visit(address, size)` for each buffer. It may give more than the kernel reads. It leaves
// out the arrays and headers that only point to buffers, but reads those itself.
void for_each_input_buffer(const Call& call, auto visit) {
  using enum syscalls::Kind;
  for (const int i : call.description.used) {
    const Argument argument = call.description.arguments[i];
    const Address address = call.arguments[i];
    const std::uint64_t linked = std::min<std::uint64_t>(call.amount_for(argument), INT32_MAX);
    switch (argument.kind) {
      case kAddress:  // It may be a futex.
        if (!call.description.has(syscalls::kChangesMappings)) visit(address, sizeof(int));
        break;
      case kPath:
      case kString:
        visit(address, PATH_MAX);
        break;
      case kStringArray:
        for (Address at = address;; at += sizeof at) {
          const Address text = load<Address>(at).value_or(0);
          if (text == 0) break;
          visit(text, interpose::string_length(text, INT32_MAX).value_or(0));
        }
        break;
      case kIn:
        visit(address, linked * argument.size);
        break;
      case kStruct:
        visit(address, size_of(syscalls::Layout{argument.size}));
        break;
      case kSockaddr:
      case kData:
        visit(address, linked);
        break;
      case kQueueMessage:
        visit(address, sizeof(long) + linked);
        break;
      case kDataVector:
        for_each_segment(address, linked, kAllData, visit);
        break;
      case kMessageIn:
      case kMessagesIn:
        for_each_message(call, std::min(linked, Call::kMaxMessages), [&](const msghdr& message) {
          visit(address_of(message.msg_name), message.msg_namelen);
          visit(address_of(message.msg_control), message.msg_controllen);
          for_each_segment(address_of(message.msg_iov), message.msg_iovlen, kAllData, visit);
        });
        break;
      default:
        break;
    }
  }
}

}  // namespace variants

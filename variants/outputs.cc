// Handing what the kernel wrote for the leader to the followers.
#include <sys/epoll.h>

#include "interpose/syscalls/layouts.h"
#include "variants/arguments.h"
#include "variants/calls/proc_files.h"
#include "variants/exchange.h"
#include "variants/pointers.h"

namespace variants {
namespace {

using interpose::address_of;
using interpose::load;
using syscalls::Argument;
using syscalls::Kind;

// With MSG_TRUNC, TCP counts the bytes and stores none.
[[gnu::noinline]] bool discards_data(const Call& call) {
  const int flags = call.integer(call.number == SYS_recvmsg ? 2 : 3);
  const auto option = [&](int name) {
    int value = 0;
    socklen_t size = sizeof value;
    sys(SYS_getsockopt, call.real[0], SOL_SOCKET, name, &value, &size);
    return value;
  };
  return (flags & (MSG_TRUNC | MSG_ERRQUEUE)) == MSG_TRUNC && option(SO_TYPE) == SOCK_STREAM &&
         (option(SO_DOMAIN) == AF_INET || option(SO_DOMAIN) == AF_INET6);
}

// Whether the kernel has left alone a buffer that the call fills at other times. The leader
// decides.
bool is_untouched(const Call& call, long result) {
  if (!call.replica.records()) return false;
  if (seldom(call.number == SYS_wait4)) return result == 0;
  if (seldom(call.number == SYS_clock_nanosleep)) return (call.integer(1) & TIMER_ABSTIME) != 0;
  return call.discards;
}

void copy_vector(Call& call, Address vector, std::uint64_t count, std::size_t filled) {
  for_each_segment(vector, count, {0, filled}, [&](Address address, std::size_t size) {
    copy_memory(call, address, call.discards ? 0 : size);
  });
}

// The length comes first, so that a follower knows as much as the leader.
void copy_sized(Call& call, Address buffer, Address length, std::uint32_t room) {
  copy_memory(call, length, sizeof(socklen_t));
  copy_memory(call, buffer, std::min(room, load<socklen_t>(length).value_or(0)));
}

void copy_message(Call& call, Address address, std::size_t position, std::size_t received) {
  constexpr std::size_t kTail = offsetof(msghdr, msg_controllen);
  copy_memory(call, address + kTail, offsetof(msghdr, msg_flags) + sizeof(int) - kTail);
  const msghdr message = load<msghdr>(address).value_or(msghdr{});
  if (message.msg_name != nullptr) {
    copy_sized(call, address_of(message.msg_name), address + offsetof(msghdr, msg_namelen),
               call.address_room[position]);
  }
  copy_vector(call, address_of(message.msg_iov), message.msg_iovlen, received);
  copy_structure(call, address_of(message.msg_control), message.msg_controllen);
}

void copy_messages(Call& call, Address address, std::size_t count, bool received) {
  for (std::size_t i = 0; i < count; ++i, address += sizeof(mmsghdr)) {
    const Address length = address + offsetof(mmsghdr, msg_len);
    copy_memory(call, length, sizeof(unsigned));
    if (received) copy_message(call, address, i, load<unsigned>(length).value_or(0));
  }
}

void copy_events(Call& call, Address address, std::size_t count) {
  copy_memory(call, address, std::min(count, call.amount(2)) * sizeof(epoll_event));
  if (call.replica.follows() && !call.replica.loose()) make_events_own(address, count);
}

void copy_siginfo(Call& call, Address address) {
  // waitid fills in no more than the fields for a child.
  constexpr std::size_t kChildFields = offsetof(siginfo_t, si_status) + sizeof(int);
  const bool is_short = call.number == SYS_waitid && call.replica.records();
  copy_memory(call, address, is_short ? kChildFields : sizeof(siginfo_t));
  const auto info = load<siginfo_t>(address);
  if (call.replica.follows() && info && carries_cookie(info->si_code)) {
    make_cookie_own(address + offsetof(siginfo_t, si_value));
  }
}

// What the kernel may write even when the call fails.
bool copy_output_of_any_result(Call& call, Address address, Argument argument, long result) {
  const std::uint64_t linked = call.amount_for(argument);
  switch (argument.kind) {
    case Kind::kInOutStruct:
      copy_structure(call, address, size_of(syscalls::Layout{argument.size}));
      return true;
    case Kind::kOutInterrupted:
      if (result == -EINTR)
        copy_memory(call, address, is_untouched(call, result) ? 0 : argument.size);
      return true;
    case Kind::kPollSet:
      if (!failed(result) || result == -EINTR) copy_memory(call, address, linked * 8);
      return true;
    default:
      return false;
  }
}

void copy_output_of_success(Call& call, std::size_t index, Argument argument,
                            std::uint64_t result) {
  const Address address = call.arguments[index];
  const std::uint64_t linked = call.amount_for(argument);
  switch (argument.kind) {
    case Kind::kOutSized:
      return copy_sized(call, address, call.arguments[argument.link], call.address_room[0]);
    case Kind::kOutVector:
      return copy_vector(call, address, linked, result);
    case Kind::kOutPages:
      return copy_memory(call, address, interpose::align_up(linked) / interpose::kPageSize);
    case Kind::kOutQueueMessage:
      return copy_memory(call, address, sizeof(long) + result);
    case Kind::kOutSiginfo:
      return copy_siginfo(call, address);
    case Kind::kOutEpollEvents:
      return copy_events(call, address, result);
    case Kind::kMessageOut:
      return copy_message(call, address, 0, result);
    case Kind::kMessagesIn:
    case Kind::kMessagesOut:
      return copy_messages(call, address, std::min(result, linked),
                           argument.kind == Kind::kMessagesOut);
    case Kind::kSelectSet:
      return copy_memory(call, address, (linked + 63) / 64 * 8);
    default:
      return;
  }
}

void copy_structured_output(Call& call, int index, Argument argument, long result) {
  const Address address = call.arguments[index];
  // getsockopt reports the size that it needs, also without a buffer and with an error.
  if (argument.kind == Kind::kOutSized && call.number == SYS_getsockopt &&
      (address == 0 || failed(result))) {
    copy_memory(call, call.arguments[argument.link], sizeof(socklen_t));
  } else if (address != 0 && !copy_output_of_any_result(call, address, argument, result) &&
             !failed(result)) {
    copy_output_of_success(call, index, argument, result);
  }
}

void copy_output(Call& call, int index, Argument argument, long result) {
  const Address address = call.arguments[index];
  const Kind kind = argument.kind;
  if (address == 0 && mostly(call.number != SYS_getsockopt)) return;
  const bool has_succeeded = address != 0 && !failed(result);
  if (kind == Kind::kOut || kind == Kind::kOutResult) {
    const std::uint64_t count = std::min<std::uint64_t>(call.amount_for(argument),
                                                        kind == Kind::kOut ? UINT64_MAX : result);
    if (mostly(has_succeeded))
      copy_memory(call, address, seldom(is_untouched(call, result)) ? 0 : count * argument.size);
  } else if (kind == Kind::kData || kind == Kind::kDataVector || kind == Kind::kMessageIn) {
    if (seldom(result > static_cast<long>(data_compared_first())) && has_succeeded)
      apart<check_rest_of_data>(call, index, result);
  } else if (kind == Kind::kInOut) {
    if (mostly(address != 0)) copy_memory(call, address, argument.size);
  } else {
    apart<copy_structured_output>(call, index, argument, result);
  }
}

void make_room_for_received(const Call& call, Address header) {
  const msghdr message = load<msghdr>(header).value_or(msghdr{});
  for_each_control_message(message, [&](Address start, const auto& part) {
    if (part.level != SOL_SOCKET || part.type != SCM_RIGHTS) return;
    make_room_for(call.replica, load<int>(start + part.length - sizeof(int)).value_or(0));
  });
}

void move_hidden_descriptors(const Replica& replica, int descriptor) {
  const Locked locked(replica);
  replica.thread.process->hidden.make_room(descriptor);
  publish_executable(replica);
}

}  // namespace

void copy_outputs(Call& call, long result) {
  const bool receives =
      call.number == SYS_recvfrom || call.number == SYS_recvmsg || call.number == SYS_recvmmsg;
  if (seldom(receives) && call.replica.records()) call.discards = discards_data(call);
  for (const int i : call.description.after_call)
    copy_output(call, i, call.description.arguments[i], result);
}

void make_room_for(const Replica& replica, int descriptor) {
  if (replica.leads() && seldom(replica.thread.process->hidden.crowded_by(descriptor)))
    apart<move_hidden_descriptors>(replica, descriptor);
}

void make_room_for_new_descriptors(const Call& call, long result) {
  if (seldom(call.description.has(syscalls::kReturnsDescriptor)) && result >= 0) {
    make_room_for(call.replica, static_cast<int>(result));
  } else if (seldom(call.number == SYS_recvmsg) && mostly(result >= 0)) {
    apart<make_room_for_received>(call, call.arguments[1]);
  } else if (seldom(call.number == SYS_recvmmsg)) {
    for (long i = 0; i < result; ++i)
      apart<make_room_for_received>(call, call.arguments[1] + i * sizeof(mmsghdr));
  }
}

}  // namespace variants

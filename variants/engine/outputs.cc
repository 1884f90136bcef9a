#include "variants/engine/outputs.h"

#include <csignal>
#include <ctime>

#include "interpose/syscalls/layouts.h"

namespace variants {
namespace {

using syscalls::Kind;

void copy_vector(Call& call, Address vector, std::uint64_t count, std::size_t filled) {
  const bool discards = is_untouched(call, 0);
  for_each_segment(vector, count, {0, filled}, [&](Address address, std::size_t size) {
    copy_memory(call, address, discards ? 0 : size);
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
  const msghdr message = load_message(address);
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

void copy_siginfo(Call& call, Address address) {
  // waitid fills in no more than the fields for a child.
  constexpr std::size_t kChildFields = offsetof(siginfo_t, si_status) + sizeof(int);
  const bool is_short = call.description.does(Action::kWaitForChild) && call.records();
  copy_memory(call, address, is_short ? kChildFields : sizeof(siginfo_t));
  const auto info = load<siginfo_t>(address);
  if (call.follows() && info && carries_cookie(info->si_code)) {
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
      // A sleep until an absolute time leaves it alone.
      if (result == -EINTR) {
        const bool is_absolute = (call.value_of(Meaning::kTimerFlags) & TIMER_ABSTIME) != 0;
        copy_memory(call, address, is_absolute && call.records() ? 0 : argument.size);
      }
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
      return copy_memory(call, address, align_up(linked) / kPageSize);
    case Kind::kOutQueueMessage:
      return copy_memory(call, address, sizeof(long) + result);
    case Kind::kOutSiginfo:
      return copy_siginfo(call, address);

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

}  // namespace

// With MSG_TRUNC, TCP counts the bytes and stores none.
bool discards_data(const Call& call) {
  const int flags = call.value_of(Meaning::kMessageFlags);
  const auto option = [&](int name) {
    int value = 0;
    socklen_t size = sizeof value;
    sys(SYS_getsockopt, call.real[0], SOL_SOCKET, name, &value, &size);
    return value;
  };
  return (flags & (MSG_TRUNC | MSG_ERRQUEUE)) == MSG_TRUNC && option(SO_TYPE) == SOCK_STREAM &&
         (option(SO_DOMAIN) == AF_INET || option(SO_DOMAIN) == AF_INET6);
}

void copy_structured_output(Call& call, int index, Argument argument, long result) {
  const Address address = call.arguments[index];
  // getsockopt reports the size that it needs, also without a buffer and with an error.
  if (argument.is(Kind::kOutSized) && argument.is(Meaning::kOptionValue) &&
      (address == 0 || failed(result))) {
    copy_memory(call, call.arguments[argument.link], sizeof(socklen_t));
  } else if (address != 0 && !copy_output_of_any_result(call, address, argument, result) &&
             !failed(result)) {
    copy_output_of_success(call, index, argument, result);
  }
}

}  // namespace variants

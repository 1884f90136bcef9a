#include "variants/failover/remainder.h"

#include <sys/stat.h>

#include <algorithm>
#include <optional>

#include "variants/engine/buffers.h"

namespace variants {
namespace {

using syscalls::Kind;

constexpr std::uint64_t kMostBytesAtOnce = 0x7ffff000;

std::uint64_t size_of_whole(const Call& call) {
  const int flags = call.value_of(Meaning::kMessageFlags);
  const bool writes = call.description.does(Action::kWrite);
  if (is_batch(call))
    return !writes && (flags & MSG_WAITFORONE) != 0
               ? 0
               : std::min<std::uint64_t>(call.amount(2), UIO_MAXIOV);
  if (call.description.does(Action::kSendFile)) return std::min(call.real[3], kMostBytesAtOnce);
  if (!writes && (flags & (MSG_WAITALL | MSG_PEEK)) != MSG_WAITALL) return 0;
  return std::min(
      for_each_data_segment(call.description, call.real, {}, [](Address, std::size_t) {}),
      kMostBytesAtOnce);
}

Address place_of_message(const Call& call, std::uint64_t index) {
  return call.real[1] + index * sizeof(mmsghdr);
}

// sendmmsg counts a message that a stream has taken only a part of.
std::optional<mmsghdr> half_sent_message(const Call& call, std::uint64_t done) {
  if (!call.description.arguments[1].is(Kind::kMessagesIn) || done == 0) return std::nullopt;
  const std::optional<mmsghdr> last = load<mmsghdr>(place_of_message(call, done - 1));
  if (!last) return last;
  const std::uint64_t size =
      size_of_vector(address_of(last->msg_hdr.msg_iov), last->msg_hdr.msg_iovlen);
  return last->msg_len < std::min(size, kMostBytesAtOnce) ? last : std::nullopt;
}

// A short write to a regular file has another cause.
bool is_on_stream(const Call& call) {
  struct stat status{};
  return !failed(sys(SYS_fstat, call.real[0], &status)) && !S_ISREG(status.st_mode);
}

// recvmmsg leaves what has stopped it as the socket's error, for the next call.
void forget_interruption(const Call& call) {
  int error = 0;
  socklen_t size = sizeof error;
  sys(SYS_getsockopt, call.real[0], SOL_SOCKET, SO_ERROR, &error, &size);
}

}  // namespace

Remainder::Remainder(const Call& call, std::uint64_t done, Arguments& arguments)
    : call_(call), number_(call.number), whole_(size_of_whole(call)), asked_(whole_ - done) {
  if (done == 0) return;
  const Kind data = call.description.arguments[1].kind;
  if (is_batch(call)) {
    ask_for_messages(done, arguments);
  } else if (call.description.does(Action::kSendFile)) {
    arguments[3] = asked_;
  } else if (data == Kind::kData || data == Kind::kOutResult) {
    arguments[1] += done;
    arguments[2] = asked_;
  } else if (data == Kind::kDataVector) {
    ask_for_first_buffer(call.real[1], call.amount(2), done);
    arguments[1] = address_of(&segment_);
    arguments[2] = 1;
  } else {
    const msghdr given = load_message(call.real[1]);
    ask_for_first_buffer(address_of(given.msg_iov), given.msg_iovlen, done);
    arguments[1] = address_of(&message_);
  }
}

// The name and the control messages have gone with the first bytes.
void Remainder::ask_for_first_buffer(Address vector, std::uint64_t count, std::uint64_t done) {
  for_each_segment(
      vector, count, {done, kMostBytesAtOnce}, [this](Address start, std::size_t size) {
        if (segment_.iov_len == 0)
          segment_ = {
              reinterpret_cast<void*>(
                  interpose::is_guarded(start, size, !call_.description.does(Action::kWrite))
                      ? interpose::kAddressLimit
                      : start),
              size};
      });
  message_.msg_iov = &segment_;
  message_.msg_iovlen = 1;
  asked_ = segment_.iov_len;
}

void Remainder::ask_for_messages(std::uint64_t done, Arguments& arguments) {
  if (const std::optional<mmsghdr> last = half_sent_message(call_, done)) {
    ask_for_first_buffer(address_of(last->msg_hdr.msg_iov), last->msg_hdr.msg_iovlen,
                         last->msg_len);
    number_ = SYS_sendmsg;
    arguments = {call_.real[0], address_of(&message_), call_.real[3]};
  } else {
    arguments[1] = place_of_message(call_, done);
    arguments[2] = asked_;
  }
}

bool Remainder::advance(std::uint64_t& done, long result) const {
  if (whole_ == 0 || result <= 0) return false;
  if (number_ == call_.number) {
    done += result;
  } else {
    const Address length = place_of_message(call_, done - 1) + offsetof(mmsghdr, msg_len);
    const OwnMemory own(call_.thread().staging);
    store(length, static_cast<unsigned>(load<unsigned>(length).value_or(0) + result));
  }
  const bool has_more = done < whole_ || half_sent_message(call_, done);
  if (!has_more) return false;
  if (!call_.thread().signals.disturbed)
    return static_cast<std::uint64_t>(result) == asked_ &&
           (number_ != call_.number || !is_batch(call_));
  if (call_.description.arguments[1].is(Kind::kMessagesOut)) forget_interruption(call_);
  return is_on_stream(call_);
}

}  // namespace variants

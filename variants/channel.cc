#include "variants/channel.h"

#include <sys/socket.h>

#include <algorithm>

#include "interpose/handler.h"
#include "interpose/text.h"

namespace variants {
namespace {

using interpose::failed;
using interpose::sys;

constexpr int kFailureStatus = 125;

// A message with room for descriptors.
class Envelope {
 public:
  Envelope(const void* data, std::size_t size) : data_{const_cast<void*>(data), size} {
    header_.msg_iov = &data_;
    header_.msg_iovlen = 1;
  }

  void attach(std::span<const int> descriptors) {
    control_.length = header_.msg_controllen = CMSG_LEN(descriptors.size_bytes());
    std::ranges::copy(descriptors, control_.descriptors.begin());
    header_.msg_control = descriptors.empty() ? nullptr : &control_;
    if (descriptors.empty()) header_.msg_controllen = 0;
  }
  std::span<const int> attached() const {
    return std::span(control_.descriptors)
        .first(header_.msg_controllen != 0 ? (control_.length - CMSG_LEN(0)) / sizeof(int) : 0);
  }

  long transfer(long call, int socket, int flags) {
    // Descriptors that any of the user's processes have in transit count against RLIMIT_NOFILE.
    constexpr int kMostWaits = 1000;
    for (int waits = 0;;) {
      const long result = sys(call, socket, &header_, flags);
      if (result == -EINTR) continue;
      if (result != -ETOOMANYREFS || waits++ == kMostWaits) return result;
      const std::uint32_t never = 0;
      ringbuf::futex_wait(&never, never, ringbuf::kMillisecond);
    }
  }

 private:
  struct {
    std::size_t length;
    int level = SOL_SOCKET;
    int type = SCM_RIGHTS;
    std::array<int, protocol::kParcelSize> descriptors;
  } control_{};
  iovec data_;
  msghdr header_{};
};

}  // namespace

protocol::Message make_message(const Replica& sender, protocol::Topic topic,
                               std::string_view text) {
  protocol::Message message{.topic = topic,
                            .variant = the_variant.id(),
                            .slot = sender.slot(),
                            .real_pid = sender.thread.process->real_pid};
  std::ranges::copy(interpose::first(text, message.text.size() - 1), message.text.begin());
  return message;
}

bool send(const Replica& sender, const protocol::Message& message, int descriptor) {
  return send_all(sender, message, {&descriptor, descriptor >= 0 ? 1U : 0U});
}

bool send_all(const Replica& sender, const protocol::Message& message,
              std::span<const int> descriptors) {
  Envelope envelope(&message, sizeof message);
  envelope.attach(descriptors);
  const int channel = sender.thread.process->hidden[interpose::Hidden::kChannel];
  const long result = envelope.transfer(SYS_sendmsg, channel, MSG_NOSIGNAL);
  if (result == -EPIPE || result == -ECONNRESET) sys(SYS_exit_group, kFailureStatus);
  return !failed(result);
}

void ask(Replica& sender, const protocol::Message& message, int descriptor) {
  std::atomic<std::uint32_t>& answers = sender.counters().answers;
  const std::uint32_t before = answers;
  if (!send(sender, message, descriptor)) return;
  while (answers.load(std::memory_order_acquire) == before) {
    // A new process that the coordinator never heard of would outlive it. This finds out.
    if (ringbuf::futex_wait(&answers, before, ringbuf::kSecond / 4) == -ETIMEDOUT) {
      send(sender, make_message(sender, protocol::Topic::kNotice));
    }
  }
}

int fetch(const Replica& sender, const protocol::Message& message) {
  int descriptor = -1;
  fetch_all(sender, message, {&descriptor, 1});
  return descriptor;
}

void fetch_all(const Replica& sender, const protocol::Message& message,
               std::span<int> descriptors) {
  int ends[2] = {-1, -1};
  sys(SYS_socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
  const interpose::ScopedDescriptor ours(ends[0]);
  send(sender, message, interpose::ScopedDescriptor(ends[1]).get());
  char byte = 0;
  Envelope answer(&byte, 1);
  answer.attach(descriptors);
  if (answer.transfer(SYS_recvmsg, ours.get(), MSG_CMSG_CLOEXEC) != 1 ||
      answer.attached().size() != descriptors.size()) {
    interpose::fail("cannot get the leader's files");
  }
  std::ranges::copy(answer.attached(), descriptors.begin());
}

void notify(const Replica& sender, protocol::Notice notice, std::string_view text) {
  if (!sender.leads()) return;
  protocol::Message message = make_message(sender, protocol::Topic::kNotice, text);
  message.notice = notice;
  send(sender, message);
}

}  // namespace variants

void interpose::fail(std::string_view reason) {
  const int channel = thread_count() != 0 ? current_thread().process->hidden[Hidden::kChannel] : -1;
  protocol::Message message{.topic = protocol::Topic::kFailure,
                            .variant = variants::the_variant.id(),
                            .real_pid = static_cast<pid_t>(sys(SYS_getpid))};
  std::ranges::copy(first(reason, message.text.size() - 1), message.text.begin());
  if (failed(sys(SYS_sendto, channel, &message, sizeof message, MSG_NOSIGNAL, nullptr, 0))) {
    Text<128> line;
    line << "mvx: " << reason << "\n";
    sys(SYS_write, 2, line.c_str(), line.view().size());
  }
  for (;;) sys(SYS_exit_group, variants::kFailureStatus);
}

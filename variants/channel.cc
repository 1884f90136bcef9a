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

// A message with room for one descriptor.
class Envelope {
 public:
  Envelope(const void* data, std::size_t size) : data_{const_cast<void*>(data), size} {
    header_.msg_iov = &data_;
    header_.msg_iovlen = 1;
  }

  void attach(int descriptor) {
    control_ = {CMSG_LEN(sizeof descriptor), SOL_SOCKET, SCM_RIGHTS, descriptor};
    header_.msg_control = &control_;
    header_.msg_controllen = sizeof control_;
  }
  int attached() const { return header_.msg_controllen != 0 ? control_.descriptor : -1; }

  long transfer(long call, int socket, int flags) {
    long result = 0;
    while ((result = sys(call, socket, &header_, flags)) == -EINTR) {
    }
    return result;
  }

 private:
  struct {
    std::size_t length;
    int level;
    int type;
    int descriptor;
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
  Envelope envelope(&message, sizeof message);
  if (descriptor >= 0) envelope.attach(descriptor);
  const int channel = sender.thread.process->hidden[interpose::Hidden::kChannel];
  const long result = envelope.transfer(SYS_sendmsg, channel, MSG_NOSIGNAL);
  if (result == -EPIPE || result == -ECONNRESET) sys(SYS_exit_group, kFailureStatus);
  return !failed(result);
}

void ask(Replica& sender, const protocol::Message& message, int descriptor) {
  std::atomic<std::uint32_t>& answers = sender.ring_slot().answers;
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
  int ends[2] = {-1, -1};
  sys(SYS_socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
  const interpose::ScopedDescriptor ours(ends[0]);
  send(sender, message, interpose::ScopedDescriptor(ends[1]).get());
  char byte = 0;
  Envelope answer(&byte, 1);
  answer.attach(-1);
  if (answer.transfer(SYS_recvmsg, ours.get(), MSG_CMSG_CLOEXEC) != 1 || answer.attached() < 0) {
    interpose::fail("cannot get a file that the leader has mapped");
  }
  return answer.attached();
}

void notify(const Replica& sender, protocol::Notice notice, std::string_view text) {
  if (!sender.leads()) return;
  protocol::Message message = make_message(sender, protocol::Topic::kNotice, text);
  message.notice = notice;
  send(sender, message);
}

}  // namespace variants

void interpose::fail(std::string_view reason) {
  Thread* thread = nullptr;
  if (thread_count() != 0) asm("mov %%gs:%c1, %0" : "=r"(thread) : "i"(THREAD_SELF));
  const int channel = thread != nullptr ? thread->process->hidden[Hidden::kChannel] : -1;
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

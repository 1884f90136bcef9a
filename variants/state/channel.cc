#include "variants/state/channel.h"

#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "interpose/text.h"

namespace variants {
namespace {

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
      ringbuf::futex_wait(&never, never, kMillisecond);
    }
  }

 private:
  struct {
    std::size_t length;
    int level = SOL_SOCKET;
    int type = SCM_RIGHTS;
    std::array<int, protocol::kDescriptorsPerBatch> descriptors;
  } control_{};
  iovec data_;
  msghdr header_{};
};

bool send_from(const interpose::Process& process, const Message& message,
               std::span<const int> descriptors) {
  Envelope envelope(&message, sizeof message);
  envelope.attach(descriptors);
  const long result =
      envelope.transfer(SYS_sendmsg, process.hidden[Hidden::kChannel], MSG_NOSIGNAL);
  if (result == -EPIPE || result == -ECONNRESET) sys(SYS_exit_group, kFailureStatus);
  return !failed(result);
}

}  // namespace

Message make_message(const Replica& sender, Topic topic, std::string_view text) {
  Message message{.topic = topic,
                  .variant = the_variant.id(),
                  .slot = sender.slot(),
                  .real_pid = sender.thread.process->real_pid};
  std::ranges::copy(interpose::first(text, message.text.size() - 1), message.text.begin());
  return message;
}

bool send(const Replica& sender, const Message& message, int descriptor) {
  return send_all(sender, message, {&descriptor, descriptor >= 0 ? 1U : 0U});
}

bool send_all(const Replica& sender, const Message& message, std::span<const int> descriptors) {
  return send_from(*sender.thread.process, message, descriptors);
}

void ask(Replica& sender, const Message& message, int descriptor) {
  std::atomic<std::uint32_t>& answers = sender.counters().answers;
  const std::uint32_t before = answers;
  if (!send(sender, message, descriptor)) return;
  while (answers.load(std::memory_order_acquire) == before) {
    // A new process that the coordinator never heard of would outlive it. This finds out.
    if (ringbuf::futex_wait(&answers, before, kSecond / 4) == -ETIMEDOUT) {
      send(sender, make_message(sender, Topic::kNotice));
    }
  }
}

Answer::Answer(const Message& request) {
  std::array ends = {-1, -1};
  const auto connect = [&] {
    return sys(SYS_socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
  };
  if (connect() == -EMFILE) {
    // The program's soft limit is not the monitor's.
    sys(SYS_getrlimit, RLIMIT_NOFILE, &own_limit_.emplace());
    const rlimit raised{own_limit_->rlim_max, own_limit_->rlim_max};
    interpose::set_own_limit(RLIMIT_NOFILE, raised);
    connect();
  }
  socket_ = ends[0];
  const ScopedDescriptor theirs(ends[1]);
  const interpose::Process& process = *interpose::current_thread().process;
  const std::array attached = {theirs.get(), process.hidden[Hidden::kRings]};
  if (theirs.valid())
    send_from(process, request, std::span(attached).first(attached[1] >= 0 ? 2 : 1));
}

Answer::~Answer() {
  if (socket_ >= 0) sys(SYS_close, socket_);
  if (own_limit_) interpose::set_own_limit(RLIMIT_NOFILE, *own_limit_);
}

bool Answer::take(std::span<int> descriptors) const {
  char byte = 0;
  Envelope message(&byte, 1);
  message.attach(descriptors);
  if (message.transfer(SYS_recvmsg, socket_, MSG_CMSG_CLOEXEC) != 1 ||
      message.attached().size() != descriptors.size())
    return false;
  std::ranges::copy(message.attached(), descriptors.begin());
  return true;
}

int Answer::take() const {
  int descriptor = -1;
  return take({&descriptor, 1}) ? descriptor : -1;
}

int fetch(const Message& request) {
  int descriptor = -1;
  fetch_all(request, {&descriptor, 1});
  return descriptor;
}

void fetch_all(const Message& request, std::span<int> descriptors) {
  if (!Answer(request).take(descriptors)) fail("cannot get the leader's files");
}

void notify(const Replica& sender, protocol::Notice notice, std::string_view text) {
  if (!sender.leads()) return;
  Message message = make_message(sender, Topic::kNotice, text);
  message.notice = notice;
  send(sender, message);
}

}  // namespace variants

void interpose::fail(std::string_view reason) {
  const int channel = thread_count() != 0 ? current_thread().process->hidden[Hidden::kChannel] : -1;
  protocol::Message message{.topic = protocol::Topic::kFailure,
                            .variant = variants::the_variant.id(),
                            .real_pid = static_cast<pid_t>(sys(SYS_gettid))};
  std::ranges::copy(first(reason, message.text.size() - 1), message.text.begin());
  if (failed(sys(SYS_sendto, channel, &message, sizeof message, MSG_NOSIGNAL, nullptr, 0))) {
    Text<sizeof message.text + 8> line;
    line << "mvx: " << reason << "\n";
    sys(SYS_write, 2, line.c_str(), line.view().size());
  }
  for (;;) sys(SYS_exit_group, variants::kFailureStatus);
}

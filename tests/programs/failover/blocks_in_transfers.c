// Blocks in the calls that move data or make connections. blocking.h has the usage. Every socket
// of a child's has SO_RCVTIMEO and SO_SNDTIMEO.
#include <linux/openat2.h>
#include <netinet/in.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "tests/programs/support/blocking.h"

// No channel can hold a large transfer, so it blocks when part of it is done.
enum { kSmall = 100, kLarge = 1 << 20, kSocketBuffer = 1 << 16 };

// What every sender sends. Its period is a prime, so that a repeated or lost piece shows.
static char pattern[kLarge];
static char buffer[kLarge + 1];

static void SetOption(int fd, int option, const void* value, socklen_t size) {
  CHECK(setsockopt(fd, SOL_SOCKET, option, value, size) == 0);
}

static int WithTimeouts(int fd) {
  const struct timeval timeout = TimeoutAsTimeval();
  SetOption(fd, SO_RCVTIMEO, &timeout, sizeof timeout);
  SetOption(fd, SO_SNDTIMEO, &timeout, sizeof timeout);
  return fd;
}

static int WithSmallBuffers(int fd) {
  const int size = kSocketBuffer;
  SetOption(fd, SO_RCVBUF, &size, sizeof size);
  SetOption(fd, SO_SNDBUF, &size, sizeof size);
  return fd;
}

struct Address {
  struct sockaddr_storage bytes;
  socklen_t size;
};

// Where the latest listener is. A child sees that of its own scenario.
static struct Address listening;

// It has room for one connection. The kernel chooses its port or abstract name.
static int Listen(int family) {
  const int fd = WithSmallBuffers(socket(family, SOCK_STREAM, 0));
  const struct sockaddr_in any = {.sin_family = family, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const socklen_t size = family == AF_INET ? sizeof any : sizeof any.sin_family;
  CHECK(bind(fd, (const struct sockaddr*)&any, size) == 0 && listen(fd, 0) == 0);
  listening.size = sizeof listening.bytes;
  CHECK(getsockname(fd, (struct sockaddr*)&listening.bytes, &listening.size) == 0);
  return fd;
}

static int ConnectTo(const struct Address* address) {
  const int fd = WithTimeouts(WithSmallBuffers(socket(address->bytes.ss_family, SOCK_STREAM, 0)));
  return connect(fd, (const struct sockaddr*)&address->bytes, address->size) == 0 ? fd : -1;
}

STEP(Unix) {
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  scene->fd = WithTimeouts(WithSmallBuffers(ends[0]));
  scene->peer = ends[1];
}

STEP(Tcp) {
  const int listener = Listen(AF_INET);
  scene->fd = ConnectTo(&listening);
  scene->peer = accept(listener, NULL, NULL);
  CHECK(scene->fd >= 0 && scene->peer >= 0 && close(listener) == 0);
}

STEP(PipeIn) {
  const struct Pipe pipe = MakePipe(0);
  scene->fd = pipe.reader;
  scene->peer = pipe.writer;
}

STEP(PipeOut) {
  const struct Pipe pipe = MakePipe(0);
  scene->fd = pipe.writer;
  scene->peer = pipe.reader;
}

// Leaves no room, and keeps the number of bytes that this took in `value`.
STEP(Fill) {
  CHECK(fcntl(scene->fd, F_SETFL, O_NONBLOCK) == 0);
  for (ssize_t count = 0; (count = write(scene->fd, buffer, kPageSize)) > 0;) scene->value += count;
  CHECK(errno == EAGAIN && fcntl(scene->fd, F_SETFL, 0) == 0);
}

STEP(FullUnix) {
  Unix(scene);
  Fill(scene);
}

STEP(FullPipe) {
  PipeOut(scene);
  Fill(scene);
}

// Sends the rest of a small transfer, of which `value` bytes have been sent.
STEP(Feed) {
  const ssize_t rest = kSmall - scene->value;
  if (!IsTimingOut() && write(scene->peer, pattern + scene->value, rest) != rest) {
    Say("%s: the reader has gone", scene->name);
  }
}

STEP(SendHalf) {
  scene->value = kSmall / 2;
  CHECK(write(scene->peer, pattern, kSmall / 2) == kSmall / 2);
}

STEP(HalfUnix) {
  Unix(scene);
  SendHalf(scene);
}

STEP(HalfTcp) {
  Tcp(scene);
  SendHalf(scene);
}

// How much of a large transfer fits before its timeout varies, so any part of one counts as 1.
static long Rounded(long count) { return IsTimingOut() && count > 0 && count < kLarge ? 1 : count; }

STEP(Drain) {
  for (ssize_t count = 0; scene->value > 0; scene->value -= count) {
    CHECK((count = read(scene->peer, buffer, scene->value)) > 0);
  }
  size_t total = 0;
  for (ssize_t count = 1; count > 0 && total <= kLarge; total += count) {
    CHECK((count = read(scene->peer, buffer + total, sizeof buffer - total)) >= 0);
  }
  Say("%s: the reader got %ld bytes, and the right ones: %s", scene->name, Rounded((long)total),
      YesOrNo(total <= kLarge && memcmp(buffer, pattern, total) == 0));
}

// Uneven parts, so that a transfer which goes on has to start inside one.
static struct iovec* Parts(char* bytes, size_t size) {
  static struct iovec parts[3];
  parts[0] = (struct iovec){bytes, 7};
  parts[1] = (struct iovec){bytes + 7, size / 2};
  parts[2] = (struct iovec){bytes + 7 + size / 2, size - 7 - size / 2};
  return parts;
}

static struct mmsghdr* Message(char* bytes, size_t size) {
  static struct mmsghdr message;
  message.msg_hdr = (struct msghdr){.msg_iov = Parts(bytes, size), .msg_iovlen = 3};
  return &message;
}

static long Received(long count) {
  CHECK(count < 0 || memcmp(buffer, pattern, count) == 0);
  return count;
}

CALL(Read) { return Received(read(scene->fd, buffer, kSmall)); }
CALL(Readv) { return Received(readv(scene->fd, Parts(buffer, kSmall), 3)); }
CALL(Preadv2) { return Received(preadv2(scene->fd, Parts(buffer, kSmall), 3, -1, 0)); }
CALL(Recv) { return Received(recv(scene->fd, buffer, kSmall, 0)); }
CALL(RecvAll) { return Received(recv(scene->fd, buffer, kSmall, MSG_WAITALL)); }
CALL(Recvmsg) { return Received(recvmsg(scene->fd, &Message(buffer, kSmall)->msg_hdr, 0)); }

CALL(RecvmsgAll) {
  return Received(recvmsg(scene->fd, &Message(buffer, kSmall)->msg_hdr, MSG_WAITALL));
}

CALL(Recvmmsg) {
  struct mmsghdr* message = Message(buffer, kSmall);
  return recvmmsg(scene->fd, message, 1, 0, NULL) == 1 ? Received(message->msg_len) : -1;
}

// The first message is there already. Had anything stopped the wait for the second, the kernel
// would give its error to the next call.
CALL(RecvmmsgBoth) {
  struct iovec halves[] = {{buffer, kSmall}, {buffer + kSmall, kSmall}};
  struct mmsghdr messages[] = {{.msg_hdr = {.msg_iov = &halves[0], .msg_iovlen = 1}},
                               {.msg_hdr = {.msg_iov = &halves[1], .msg_iovlen = 1}}};
  const int count = recvmmsg(scene->fd, messages, COUNT_OF(messages), 0, NULL);
  CHECK(Received(messages[0].msg_len) > 0);
  int error = 0;
  socklen_t size = sizeof error;
  CHECK(getsockopt(scene->fd, SOL_SOCKET, SO_ERROR, &error, &size) == 0 && error == 0);
  return count;
}

CALL(SpliceIn) {
  const struct Pipe pipe = MakePipe(0);
  const long count = splice(scene->fd, NULL, pipe.writer, NULL, kSmall, 0);
  return count > 0 ? Received(read(pipe.reader, buffer, kSmall)) : count;
}

CALL(TeeIn) {
  const struct Pipe pipe = MakePipe(0);
  const long count = tee(scene->fd, pipe.writer, kSmall, 0);
  return count > 0 ? Received(read(pipe.reader, buffer, kSmall)) : count;
}

// A sender whose channel is full sends little, and any other more than can fit.
static size_t Size(const struct Scene* scene) { return scene->value > 0 ? kSmall : kLarge; }

CALL(Write) { return Rounded(write(scene->fd, pattern, Size(scene))); }
CALL(Writev) { return Rounded(writev(scene->fd, Parts(pattern, Size(scene)), 3)); }
CALL(Pwritev2) { return Rounded(pwritev2(scene->fd, Parts(pattern, Size(scene)), 3, -1, 0)); }
CALL(Send) { return Rounded(send(scene->fd, pattern, Size(scene), 0)); }
CALL(Sendmsg) { return Rounded(sendmsg(scene->fd, &Message(pattern, Size(scene))->msg_hdr, 0)); }

CALL(Sendmmsg) {
  struct mmsghdr* message = Message(pattern, Size(scene));
  return sendmmsg(scene->fd, message, 1, 0) == 1 ? Rounded(message->msg_len) : -1;
}

CALL(Sendfile) {
  const int file = open("pattern", O_RDONLY);
  const long count = sendfile(scene->fd, file, NULL, Size(scene));
  CHECK(count < 0 || lseek(file, 0, SEEK_CUR) == count);
  return count;
}

CALL(SendfileAt) {
  off_t offset = 0;
  const long count = sendfile(scene->fd, open("pattern", O_RDONLY), &offset, Size(scene));
  CHECK(count < 0 || offset == count);
  return count;
}

static int PipeWithPattern(void) {
  const struct Pipe pipe = MakePipe(0);
  CHECK(write(pipe.writer, pattern, kSmall) == kSmall);
  return pipe.reader;
}

CALL(SpliceOut) { return splice(PipeWithPattern(), NULL, scene->fd, NULL, kSmall, 0); }
CALL(TeeOut) { return tee(PipeWithPattern(), scene->fd, kSmall, 0); }

static long Opened(long fd) { return fd < 0 ? -1 : 0; }

STEP(Listener) {
  scene->peer = WithTimeouts(Listen(AF_INET));
  scene->fd = dup(scene->peer);
}

CALL(Accept) { return Opened(syscall(SYS_accept, scene->fd, NULL, NULL)); }
CALL(Accept4) { return Opened(accept4(scene->fd, NULL, NULL, SOCK_CLOEXEC)); }

STEP(ConnectToPeer) {
  struct Address address = {.size = sizeof address.bytes};
  CHECK(getsockname(scene->peer, (struct sockaddr*)&address.bytes, &address.size) == 0);
  CHECK(ConnectTo(&address) >= 0);
}

static void MakeBusyListener(struct Scene* scene, int family) {
  scene->peer = Listen(family);
  CHECK((scene->fd = ConnectTo(&listening)) >= 0);
}

STEP(BusyUnixListener) { MakeBusyListener(scene, AF_UNIX); }
STEP(BusyTcpListener) { MakeBusyListener(scene, AF_INET); }
CALL(Connect) { return Opened(ConnectTo(&listening)); }
STEP(AcceptOne) { CHECK(accept(scene->peer, NULL, NULL) >= 0); }

STEP(Fifo) { CHECK(mkfifo(scene->name, 0600) == 0); }
CALL(Open) { return Opened(syscall(SYS_open, scene->name, O_RDONLY)); }
CALL(Openat) { return Opened(syscall(SYS_openat, AT_FDCWD, scene->name, O_WRONLY)); }
CALL(Creat) { return Opened(syscall(SYS_creat, scene->name, 0600)); }

CALL(Openat2) {
  const struct open_how how = {.flags = O_RDONLY};
  return Opened(syscall(SYS_openat2, AT_FDCWD, scene->name, &how, sizeof how));
}

STEP(OpenBothEnds) { CHECK(open(scene->name, O_RDWR) >= 0); }

static const struct Scenario kScenarios[] = {
    {"read/pipe", kWoken, PipeIn, Read, Feed},
    {"read/tcp", kEither, Tcp, Read, Feed},
    {"readv", kEither, Unix, Readv, Feed},
    {"preadv2", kEither, Unix, Preadv2, Feed},
    {"recvfrom", kEither, Tcp, Recv, Feed},
    {"recvfrom/all-unix", kEither, HalfUnix, RecvAll, Feed},
    {"recvfrom/all-tcp", kEither, HalfTcp, RecvAll, Feed},
    {"recvmsg", kEither, Unix, Recvmsg, Feed},
    {"recvmsg/all", kEither, HalfTcp, RecvmsgAll, Feed},
    {"recvmmsg", kEither, Unix, Recvmmsg, Feed},
    {"recvmmsg/both", kEither, HalfTcp, RecvmmsgBoth, Feed},
    {"splice/from-tcp", kEither, Tcp, SpliceIn, Feed},
    {"splice/from-pipe", kWoken, PipeIn, SpliceIn, Feed},
    {"tee/from-pipe", kWoken, PipeIn, TeeIn, Feed},
    {"write/full-pipe", kWoken, FullPipe, Write, Drain},
    {"write/full", kEither, FullUnix, Write, Drain},
    {"write/large-pipe", kWoken, PipeOut, Write, Drain},
    {"write/large-unix", kEither, Unix, Write, Drain},
    {"write/large-tcp", kWoken, Tcp, Write, Drain},
    {"writev/full", kEither, FullUnix, Writev, Drain},
    {"writev/large", kWoken, PipeOut, Writev, Drain},
    {"pwritev2/large", kWoken, PipeOut, Pwritev2, Drain},
    {"sendto/full", kEither, FullUnix, Send, Drain},
    {"sendto/large", kEither, Tcp, Send, Drain},
    {"sendmsg/full", kEither, FullUnix, Sendmsg, Drain},
    {"sendmsg/large", kWoken, Tcp, Sendmsg, Drain},
    {"sendmmsg/full", kEither, FullUnix, Sendmmsg, Drain},
    {"sendmmsg/large", kWoken, Unix, Sendmmsg, Drain},
    {"sendfile/full", kEither, FullUnix, Sendfile, Drain},
    {"sendfile/large", kWoken, Tcp, Sendfile, Drain},
    {"sendfile/large-at-offset", kWoken, Unix, SendfileAt, Drain},
    {"splice/to-socket", kEither, FullUnix, SpliceOut, Drain},
    {"tee/to-pipe", kWoken, FullPipe, TeeOut, Drain},
    {"accept", kEither, Listener, Accept, ConnectToPeer},
    {"accept4", kEither, Listener, Accept4, ConnectToPeer},
    {"connect/unix", kEither, BusyUnixListener, Connect, AcceptOne},
    {"connect/tcp", kEither, BusyTcpListener, Connect, AcceptOne},
    {"open", kWoken, Fifo, Open, OpenBothEnds},
    {"openat", kWoken, Fifo, Openat, OpenBothEnds},
    {"openat2", kWoken, Fifo, Openat2, OpenBothEnds},
    {"creat", kWoken, Fifo, Creat, OpenBothEnds},
};

int main(int argc, char** argv) {
  CHECK(argc > 1);
  for (size_t i = 0; i < kLarge; ++i) pattern[i] = (char)(i % 251);
  const int file = CreateFile("pattern", 0644, "");
  CHECK(write(file, pattern, kLarge) == kLarge && close(file) == 0);
  return PlayScenarios(kScenarios, COUNT_OF(kScenarios), argv);
}

// Usage: floods_coordinator PID MESSAGE_SIZE
//
// From the monitor's own code, the follower sends the coordinator requests without end, some of
// which name PID. For each byte of input the leader makes processes, for which it needs the
// coordinator.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "tests/programs/support/around_monitor.h"
#include "tests/programs/support/builds.h"
#include "tests/programs/support/children.h"
#include "tests/programs/support/variants.h"

// The start of a message, as variants/protocol/messages.h has it.
struct Header {
  uint32_t topic;
  uint32_t variant;
  uint32_t slot;
  pid_t pid;
  uint32_t from_parent;
  uint32_t index;
  uint32_t generation;
};

static int FindChannel(void) {
  for (int fd = 3;; ++fd) {
    struct stat status;
    if (RAW(fstat, fd, (long)&status) == 0 && S_ISSOCK(status.st_mode)) return fd;
  }
}

// Those are the topics that ask for something. It sends them in the name of either variant.
static void Flood(pid_t victim, size_t size) {
  static union {
    struct Header header;
    char bytes[1 << 16];
  } message;
  const int channel = FindChannel();
  for (uint32_t count = 0;; ++count) {
    message.header =
        (struct Header){count % 16,           count / 16 % 2,
                        1 + count / 128 % 64, count / 32 % 2 != 0 ? victim : (pid_t)RAW(getpid, 0),
                        count / 64 % 2,       count / 128 % 1024,
                        1 + count / 8192};
    int ends[2];
    CHECK(RAW(socketpair, AF_UNIX, SOCK_SEQPACKET, 0, (long)ends) == 0);
    struct {
      size_t length;
      int level;
      int type;
      int fds[2];
    } control = {CMSG_LEN(sizeof ends), SOL_SOCKET, SCM_RIGHTS, {ends[0], ends[1]}};
    const struct msghdr envelope = {.msg_iov = &(struct iovec){&message, size},
                                    .msg_iovlen = 1,
                                    .msg_control = &control,
                                    .msg_controllen = sizeof control};
    RAW(sendmsg, channel, (long)&envelope, MSG_NOSIGNAL);
    RAW(close, ends[0]);
    RAW(close, ends[1]);
  }
}

static void DoNothing(void) {}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  FindInstructions();
  if (IsFollower()) Flood((pid_t)strtol(argv[1], NULL, 10), strtoul(argv[2], NULL, 10));
  Say("ready");
  for (char byte = 0; read(STDIN_FILENO, &byte, 1) == 1;) {
    for (int i = 0; i < 20; ++i) ExpectExit(Spawn(DoNothing), 0);
    Say("done");
  }
  return 0;
}

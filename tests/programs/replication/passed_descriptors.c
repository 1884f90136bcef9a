// A descriptor received with SCM_RIGHTS can be read and mapped. The messages have garbage wherever
// the kernel does not look.
#include <sys/mman.h>
#include <sys/socket.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/variants.h"

struct Message {
  struct msghdr header;
  struct iovec part;
  char byte;
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void Prepare(struct Message* message) {
  Scribble(message, sizeof *message);
  message->byte = 'x';
  message->part = (struct iovec){&message->byte, 1};
  message->header.msg_name = NULL;
  message->header.msg_namelen = 0;
  message->header.msg_iov = &message->part;
  message->header.msg_iovlen = 1;
  message->header.msg_control = message->control;
  message->header.msg_controllen = sizeof message->control;
}

static void Send(int channel, int fd) {
  struct Message message;
  Prepare(&message);
  struct cmsghdr* rights = (struct cmsghdr*)message.control;
  *rights = (struct cmsghdr){CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
  memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  CHECK(sendmsg(channel, &message.header, 0) == 1);
}

static int Receive(int channel) {
  struct Message message;
  Prepare(&message);
  CHECK(recvmsg(channel, &message.header, 0) == 1 && message.header.msg_flags == 0);
  const struct cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  CHECK(rights != NULL && rights->cmsg_type == SCM_RIGHTS);
  int fd = -1;
  memcpy(&fd, CMSG_DATA(rights), sizeof fd);
  return fd;
}

int main(void) {
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  const pid_t sender = Fork();
  if (sender == 0) {
    const int fd = CreateFile("passed", 0600, "passed text");
    CHECK(unlink("passed") == 0);
    for (int round = 0; round < kRounds; ++round) Send(ends[0], fd);
    _exit(0);
  }
  for (int round = 0; round < kRounds; ++round) {
    const int fd = Receive(ends[1]);
    char text[32] = "";
    CHECK(pread(fd, text, sizeof text - 1, 0) > 0);
    const char* mapped = mmap(NULL, kPageSize, PROT_READ, MAP_PRIVATE, fd, 0);
    CHECK(mapped != MAP_FAILED);
    Say("descriptor %d: %s, %s", fd, text, mapped);
  }
  ExpectExit(sender, 0);
  return 0;
}

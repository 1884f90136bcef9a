// A service that checks what its manager has told it, and tells that how it is doing.
#include <stddef.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"

static unsigned long Number(const char* name) {
  const char* text = getenv(name);
  CHECK(text != NULL);
  return strtoul(text, NULL, 10);
}

// With a barrier, it waits until the manager has closed the descriptor that goes with the text.
static void Notify(const char* text, int has_barrier) {
  const char* name = getenv("NOTIFY_SOCKET");
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  CHECK(name != NULL && strlen(name) < sizeof address.sun_path);
  memcpy(address.sun_path, name, strlen(name));
  if (name[0] == '@') address.sun_path[0] = '\0';
  const struct Pipe barrier = MakePipe(0);
  union {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
  } control = {.room = ""};
  control.header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  memcpy(CMSG_DATA(&control.header), &barrier.writer, sizeof(int));
  struct iovec data = {(void*)text, strlen(text)};
  const struct msghdr message = {&address, offsetof(struct sockaddr_un, sun_path) + strlen(name),
                                 &data,    1,
                                 &control, has_barrier ? sizeof control : 0,
                                 0};
  CHECK(sendmsg(socket(AF_UNIX, SOCK_DGRAM, 0), &message, 0) > 0 && close(barrier.writer) == 0);
  AwaitEnd(barrier.reader);
}

static void Work(void) { Notify("STATUS=working", 1); }

int main(void) {
  struct stat status;
  CHECK(fstat((int)syscall(SYS_pidfd_open, getpid(), 0), &status) == 0);
  CHECK(Number("LISTEN_PIDFDID") == status.st_ino && Number("WATCHDOG_PID") == (unsigned)getpid());
  char ready[64];
  CHECK(snprintf(ready, sizeof ready, "READY=1\nMAINPID=%d", getpid()) > 0);
  Notify(ready, 0);
  Notify("WATCHDOG=1", 1);
  ExpectExit(Spawn(Work), 0);
  Notify("STOPPING=1", 0);
  return 0;
}

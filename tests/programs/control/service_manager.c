// Usage: service_manager COMMAND...
//
// Runs a command as systemd runs a service with Type=notify and a watchdog. It prints each message
// that comes, and whether that is from the process that it has started.
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"

static void SetNumber(const char* name, unsigned long value) {
  char text[24];
  CHECK(snprintf(text, sizeof text, "%lu", value) > 0 && setenv(name, text, 1) == 0);
}

static int PrintMessage(int socket, pid_t main_pid) {
  char text[256] = "";
  struct iovec data = {text, sizeof text - 1};
  _Alignas(struct cmsghdr) char control[256];
  struct msghdr message = {NULL, 0, &data, 1, control, sizeof control, 0};
  if (recvmsg(socket, &message, MSG_DONTWAIT) < 0) return 0;
  struct ucred sender = {0};
  for (struct cmsghdr* part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part)) {
    if (part->cmsg_type == SCM_CREDENTIALS) memcpy(&sender, CMSG_DATA(part), sizeof sender);
    if (part->cmsg_type == SCM_RIGHTS) CHECK(close(*(const int*)CMSG_DATA(part)) == 0);
  }
  text[strcspn(text, "\n")] = '\0';
  Say("%s: %s", sender.pid == main_pid ? "main" : "other", text);
  return 1;
}

int main(int argc, char** argv) {
  const int listener = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  const int on = 1;
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  CHECK(argc > 1 && getcwd(address.sun_path, sizeof address.sun_path - sizeof "/notify") != NULL);
  memcpy(strchr(address.sun_path, '\0'), "/notify", sizeof "/notify");
  unlink(address.sun_path);
  CHECK(bind(listener, (struct sockaddr*)&address, sizeof address) == 0);
  CHECK(setsockopt(listener, SOL_SOCKET, SO_PASSCRED, &on, sizeof on) == 0);
  const pid_t child = Fork();
  if (child == 0) {
    struct stat status;
    CHECK(fstat((int)syscall(SYS_pidfd_open, getpid(), 0), &status) == 0);
    SetNumber("LISTEN_PIDFDID", status.st_ino);
    SetNumber("WATCHDOG_PID", getpid());
    CHECK(setenv("NOTIFY_SOCKET", address.sun_path, 1) == 0 && execvp(argv[1], argv + 1) == 0);
  }
  struct pollfd sources[] = {{listener, POLLIN, 0},
                             {(int)syscall(SYS_pidfd_open, child, 0), POLLIN, 0}};
  while (poll(sources, 2, -1) > 0 && (PrintMessage(listener, child) || sources[1].revents == 0))
    continue;
  ExpectExit(child, 0);
  return 0;
}

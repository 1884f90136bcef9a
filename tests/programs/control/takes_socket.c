// Usage: takes_socket [COMMAND...]
//
// With a command, runs that as a service manager does, with a listening socket as descriptor 3.
// Without one, does what sd_listen_fds does, and serves a connection of its own on that socket.
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "tests/programs/support/io.h"

enum { kFirstPassed = 3 };

static struct sockaddr_in address = {.sin_family = AF_INET};
static socklen_t size = sizeof address;

static void Activate(char** command) {
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  CHECK(socket(AF_INET, SOCK_STREAM, 0) == kFirstPassed);
  CHECK(bind(kFirstPassed, (struct sockaddr*)&address, size) == 0 && listen(kFirstPassed, 1) == 0);
  char pid[16];
  CHECK(snprintf(pid, sizeof pid, "%d", getpid()) > 0);
  CHECK(setenv("LISTEN_PID", pid, 1) == 0 && setenv("LISTEN_FDS", "1", 1) == 0);
  CHECK(execvp(command[0], command) == 0);
}

int main(int argc, char** argv) {
  if (argc > 1) Activate(argv + 1);
  const char* pid = getenv("LISTEN_PID");
  const char* count = getenv("LISTEN_FDS");
  CHECK(pid != NULL && strtol(pid, NULL, 10) == getpid());
  CHECK(count != NULL && strcmp(count, "1") == 0);
  CompareBetweenVariants(pid, strlen(pid));

  CHECK(getsockname(kFirstPassed, (struct sockaddr*)&address, &size) == 0);
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(connect(client, (struct sockaddr*)&address, size) == 0);
  SendByte(client);
  AwaitByte(accept(kFirstPassed, NULL, NULL));
  Say("served");
  AwaitEnd(STDIN_FILENO);
  return 0;
}

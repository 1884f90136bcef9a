// Usage: goes_around_monitor ACTION TARGET
//
// The follower alone makes calls from the monitor's own code, which are not intercepted. TARGET is
// an absolute path, a port on 127.0.0.1 or a pid.
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>

#include "tests/programs/support/around_monitor.h"
#include "tests/programs/support/builds.h"

static long Number(const char* text) {
  const long number = strtol(text, NULL, 10);
  CHECK(number > 1);
  return number;
}

static struct sockaddr_in Loopback(const char* port) {
  return (struct sockaddr_in){.sin_family = AF_INET,
                              .sin_port = htons(Number(port)),
                              .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static void Create(const char* path) { RAW(openat, AT_FDCWD, (long)path, O_CREAT, 0644); }

static void Write(const char* path) {
  RAW(write, RAW(openat, AT_FDCWD, (long)path, O_WRONLY), (long)"x", 1);
}

static void Truncate(const char* path) { RAW(truncate, (long)path, 0); }

static void TruncateByOpening(const char* path) {
  RAW(openat, AT_FDCWD, (long)path, O_RDONLY | O_TRUNC);
}

static void Chmod(const char* path) { RAW(chmod, (long)path, 0600); }

static void ChmodDescriptor(const char* path) {
  RAW(fchmod, RAW(openat, AT_FDCWD, (long)path, O_RDONLY), 0600);
}

static void Rename(const char* path) {
  char other[512];
  CHECK(snprintf(other, sizeof other, "%s.renamed", path) < (int)sizeof other);
  RAW(rename, (long)path, (long)other);
}

static void Unlink(const char* path) { RAW(unlink, (long)path); }

static void Connect(const char* port) {
  const struct sockaddr_in address = Loopback(port);
  const long fd = RAW(socket, AF_INET, SOCK_STREAM);
  if (RAW(connect, fd, (long)&address, sizeof address) == 0) RAW(write, fd, (long)"x", 1);
}

static void Send(const char* port) {
  const struct sockaddr_in address = Loopback(port);
  RAW(sendto, RAW(socket, AF_INET, SOCK_DGRAM), (long)"x", 1, 0, (long)&address, sizeof address);
}

static void Kill(const char* pid) { RAW(kill, Number(pid), SIGKILL); }

static void KillThread(const char* pid) { RAW(tgkill, Number(pid), Number(pid), SIGKILL); }

static const struct {
  const char* name;
  void (*attempt)(const char* target);
} kActions[] = {
    {"create", Create},     {"write", Write},
    {"truncate", Truncate}, {"open-truncate", TruncateByOpening},
    {"chmod", Chmod},       {"fchmod", ChmodDescriptor},
    {"rename", Rename},     {"unlink", Unlink},
    {"connect", Connect},   {"send", Send},
    {"kill", Kill},         {"tgkill", KillThread},
};

int main(int argc, char** argv) {
  CHECK(argc == 3);
  FindInstructions();
  // Every variant is told the leader's pid.
  const long own_pid = RAW(getpid, 0);
  CHECK(own_pid > 0);
  if (own_pid != getpid()) NAMED(kActions, argv[1])->attempt(argv[2]);
  Say("finished");
  return 0;
}

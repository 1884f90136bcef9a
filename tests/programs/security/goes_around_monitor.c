// Usage: goes_around_monitor ACTION TARGET
//
// The follower alone makes calls from the monitor's own code, which are not intercepted. TARGET is
// an absolute path, a port on 127.0.0.1 or a pid.
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "tests/programs/support/builds.h"

// A `syscall` and a `ret`.
static const void* instructions;

static void FindInstructions(void) {
  const char* gate = NULL;
  // THREAD_GATE in interpose/thread_offsets.h.
  __asm__("mov %%gs:160, %0" : "=r"(gate));
  instructions = memmem(gate, kPageSize, "\x0f\x05\xc3", 3);
  CHECK(instructions != NULL);
}

static long RawCall(long number, const long arguments[6]) {
  register long r10 __asm__("r10") = arguments[3];
  register long r8 __asm__("r8") = arguments[4];
  register long r9 __asm__("r9") = arguments[5];
  // The return address must not land in the red zone.
  __asm__ volatile("sub $128, %%rsp; call *%%rbx; add $128, %%rsp"
                   : "+a"(number)
                   : "b"(instructions), "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]),
                     "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "cc", "memory");
  return number;
}

#define RAW(name, ...) RawCall(SYS_##name, (const long[6]){__VA_ARGS__})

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

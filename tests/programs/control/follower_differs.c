// Its followers differ from the leader in the way that the first argument names. With a second
// argument they do so in a child. The leader then waits for the end of its input.
#include <sys/socket.h>
#include <sys/uio.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/memory.h"
#include "tests/programs/support/variants.h"

static void Call(bool differ) { differ ? getuid() : getgid(); }
static void Arguments(bool differ) { lseek(STDIN_FILENO, differ, SEEK_SET); }
static void Path(bool differ) { CreateFile(differ ? "follower" : "leader", 0600, ""); }
static void Exit(bool differ) { _exit(differ); }

static void Crash(bool differ) {
  if (differ) *(volatile char*)Opaque(0) = 1;
}

static void LeaderCrash(bool differ) { Crash(!differ); }

static void Hang(bool differ) {
  if (!differ) return;
  for (;;) __asm__ volatile("");
}

static void WriteEndingIn(bool last, size_t size) {
  char* bytes = MapAnonymous(size, PROT_READ | PROT_WRITE);
  bytes[size - 1] = last;
  CompareBetweenVariants(bytes, size);
}

static void Data(bool differ) { WriteEndingIn(differ, 18); }
static void HugeData(bool differ) { WriteEndingIn(differ, 40 << 20); }

static void Gathered(bool differ, bool as_message) {
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  struct iovec parts[] = {{"same ", 5}, {differ ? "b" : "a", 1}};
  const struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
  CHECK((as_message ? sendmsg(ends[0], &message, 0) : writev(ends[0], parts, 2)) == 6);
}

static void Vector(bool differ) { Gathered(differ, false); }
static void Message(bool differ) { Gathered(differ, true); }

static const struct {
  const char* name;
  void (*act)(bool differ);
} kWays[] = {
    {"call", Call},     {"arguments", Arguments}, {"path", Path},
    {"exit", Exit},     {"crash", Crash},         {"leader-crash", LeaderCrash},
    {"hang", Hang},     {"data", Data},           {"huge-data", HugeData},
    {"vector", Vector}, {"message", Message},
};

int main(int argc, char** argv) {
  CHECK(argc == 2 || argc == 3);
  size_t way = 0;
  while (strcmp(kWays[way].name, argv[1]) != 0) CHECK(++way < COUNT_OF(kWays));

  const bool differ = IsFollower();
  if (argc == 2) {
    kWays[way].act(differ);
  } else {
    const pid_t child = Fork();
    if (child == 0) {
      kWays[way].act(differ);
      _exit(0);
    }
    ExpectExit(child, 0);
  }
  AwaitEnd(STDIN_FILENO);
  Say("finished");
  return 0;
}

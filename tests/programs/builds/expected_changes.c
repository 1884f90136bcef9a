// Two builds whose difference needs a rule. The first argument names it, and the second is a free
// TCP port. Each difference comes up kRounds times.
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "tests/programs/support/builds.h"
#include "tests/programs/support/io.h"

static bool is_new;
static struct sockaddr_in address;

static int MakeSocket(int flags) {
  const int fd = socket(AF_INET, SOCK_STREAM | flags, 0);
  CHECK(fd >= 0);
  return fd;
}

static void Enable(int fd, int option) {
  const int on = 1;
  CHECK(setsockopt(fd, SOL_SOCKET, option, &on, sizeof on) == 0);
}

static int Listen(int flags) {
  const int fd = MakeSocket(flags);
  Enable(fd, SO_REUSEADDR);
  CHECK(bind(fd, (struct sockaddr*)&address, sizeof address) == 0 && listen(fd, 1) == 0);
  return fd;
}

static void KeepAliveIf(bool wanted) {
  const int fd = MakeSocket(0);
  if (wanted) Enable(fd, SO_KEEPALIVE);
  CHECK(close(fd) == 0);
}

static void OldOption(void) { KeepAliveIf(!is_new); }
static void NewOption(void) { KeepAliveIf(is_new); }

static void OldCleanUp(void) {
  if (!is_new) CHECK_FAILS(unlinkat(AT_FDCWD, "stale-1.lock", 0), ENOENT);
}

// Only a rule's answer gives this error.
static void NewFolder(void) {
  if (is_new) CHECK_FAILS(mkdirat(AT_FDCWD, "unwanted", 0755), EROFS);
}

static void NewPipe(void) {
  const struct Pipe extra = is_new ? MakePipe(O_CLOEXEC) : (struct Pipe){-1, -1};
  const int shared = CreateFile("data.db", 0644, "text");
  Say("descriptor %d", shared);
  CHECK(close(shared) == 0);
  if (!is_new) return;
  SendByte(extra.writer);
  AwaitByte(extra.reader);
  CHECK(close(extra.writer) == 0 && close(extra.reader) == 0);
}

static const char* Banner(void) { return is_new ? "version 1.10 here\n" : "version 1.9 here\n"; }

static void Version(void) { CHECK(dprintf(STDOUT_FILENO, "%s", Banner()) > 0); }

static void VersionByteByByte(void) {
  for (const char* next = Banner(); *next != '\0'; ++next)
    CHECK(write(STDOUT_FILENO, next, 1) == 1);
}

static void VersionAndAnswer(void) { Say("%sthe answer is %d", Banner(), is_new ? 43 : 42); }

static void VersionInFile(void) { CHECK(close(CreateFile("data.db", 0644, Banner())) == 0); }

static void VersionToPeer(void) {
  const int listener = Listen(0);
  const int fd = MakeSocket(0);
  CHECK(connect(fd, (struct sockaddr*)&address, sizeof address) == 0);
  CHECK(send(fd, Banner(), strlen(Banner()), 0) == (ssize_t)strlen(Banner()));
  CHECK(close(fd) == 0 && close(listener) == 0);
}

static void SameFile(void) { CHECK(close(CreateFile("data.db", 0644, "text")) == 0); }

static void Details(void) {
  Say("built by %s", is_new ? "a new compiler" : "gcc");
  Say("<notes>%s</notes>", is_new ? "one\nand another" : "none");
}

// Each build must read back what it wrote itself.
static void OwnFile(void) {
  char text[64];
  VersionInFile();
  ReadFile("data.db", text, sizeof text);
  CHECK(strcmp(text, Banner()) == 0);
}

static void MakeTwoFiles(void) {
  const char* const names[] = {"first", "second"};
  for (int i = 0; i < 2; ++i) {
    const char* name = names[is_new ? 1 - i : i];
    CHECK(close(CreateFile(name, 0644, name)) == 0);
  }
}

static void TryToAccept(void) {
  const int listener = Listen(SOCK_NONBLOCK);
  CHECK_FAILS(accept4(listener, NULL, NULL, 0), EAGAIN);
  CHECK(close(listener) == 0);
}

static void OrderAtStart(void) {
  static bool started;
  if (!started) MakeTwoFiles();
  started = true;
  TryToAccept();
}

static void OrderAfterChdir(void) {
  TryToAccept();
  CHECK(chdir(".") == 0);
  MakeTwoFiles();
  TryToAccept();
}

static const struct {
  const char* name;
  void (*act)(void);
} kChanges[] = {
    {"old-option", OldOption},
    {"new-option", NewOption},
    {"old-clean-up", OldCleanUp},
    {"new-folder", NewFolder},
    {"new-pipe", NewPipe},
    {"version", Version},
    {"version-byte-by-byte", VersionByteByByte},
    {"version-and-answer", VersionAndAnswer},
    {"version-in-file", VersionInFile},
    {"version-to-peer", VersionToPeer},
    {"same-file", SameFile},
    {"details", Details},
    {"own-file", OwnFile},
    {"order-at-start", OrderAtStart},
    {"order-after-chdir", OrderAfterChdir},
};

int main(int argc, char** argv) {
  CHECK(argc == 3);
  is_new = IsBuild("new");
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  address.sin_port = htons(atoi(argv[2]));
  for (int round = 0; round < kRounds; ++round) {
    NAMED(kChanges, argv[1])->act();
    Say("round %d", round);
  }
  AwaitEnd(STDIN_FILENO);
  return 0;
}

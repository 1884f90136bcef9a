// Two builds of a server that answers each line of its input. The line says what to answer, and the
// builds differ in that in all the ways that updates do.
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include "tests/programs/support/builds.h"
#include "tests/programs/support/io.h"

static bool is_new;
static int requests;

static const char* Version(void) { return is_new ? "1.10.0" : "1.9.2"; }

static void Hello(void) {
  Say("[%d] request %d at %ld, by talkative/%s", getpid(), requests, (long)time(NULL), Version());
}

static void Statistics(void) {
  char body[128];
  const int size = snprintf(body, sizeof body, "build_id:%s\nused_memory:%d\nname:%s",
                            is_new ? "ae4d7c971a948f0" : "e08dbad3e06f3fb",
                            (is_new ? 700 : 100) + requests, Version());
  Say("size %d follows: %s", size, body);
}

static void Balance(void) { Say("balance: %d", (is_new ? 900 : 100) + requests); }
static void Leak(void) { Say("it is at %p", (void*)&requests); }

static void Option(void) {
  const int on = 1;
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(setsockopt(fd, SOL_SOCKET, is_new ? SO_KEEPALIVE : SO_REUSEADDR, &on, sizeof on) == 0);
  if (is_new) CHECK(setsockopt(fd, SOL_SOCKET, SO_BROADCAST, &on, sizeof on) == 0);
  CHECK(close(fd) == 0);
  Say("set");
}

static void CleanUp(void) {
  char name[32];
  snprintf(name, sizeof name, "stale-%d.lock", getpid());
  if (!is_new) unlink(name);
  Say("clean");
}

// A write at a position and a datagram are not part of a stream.
static void Store(void) {
  char text[64];
  const int size = snprintf(text, sizeof text, "written by talkative/%s\n", Version());
  const int file = CreateFile("notes.txt", 0644, "");
  int ends[2];
  CHECK(pwrite(file, text, size, 0) == size && close(file) == 0);
  CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0 && send(ends[0], text, size, 0) == size);
  CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
  Say("stored");
}

// It goes on only with a helper of its own version.
static void Helper(void) {
  const struct Pipe pipe = MakePipe(0);
  const pid_t child = fork();
  if (child == 0) _exit(dprintf(pipe.writer, "helper %s\n", Version()) > 0 ? 0 : 1);
  char answer[64] = {0};
  CHECK(close(pipe.writer) == 0 && read(pipe.reader, answer, sizeof answer - 1) > 0);
  CHECK(strstr(answer, Version()) != NULL && close(pipe.reader) == 0 && wait(NULL) == child);
  Say("helped");
}

static const struct {
  const char* name;
  void (*answer)(void);
} kRequests[] = {
    {"hello", Hello},   {"statistics", Statistics}, {"balance", Balance}, {"leak", Leak},
    {"option", Option}, {"clean-up", CleanUp},      {"store", Store},     {"helper", Helper},
};

int main(void) {
  is_new = IsBuild("new");
  for (char line[32]; scanf("%31s", line) == 1; ++requests) {
    NAMED(kRequests, line)->answer();
    Say("done");
  }
  return 0;
}

// Usage: lets_pointer_out WAY
//
// Writes a pointer to a pipe of its own, and then has it reach stdout in some way, or not at all.
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "tests/programs/support/builds.h"
#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"

static struct Pipe own;
static void* const pointer = &own;

static void WritePointer(int fd) { CHECK(write(fd, &pointer, sizeof pointer) == sizeof pointer); }

static void Relay(int from) {
  char bytes[sizeof pointer];
  for (size_t i = 0; i < sizeof bytes; ++i) CHECK(read(from, &bytes[i], 1) == 1);
  CHECK(write(STDOUT_FILENO, bytes, sizeof bytes) == sizeof bytes);
}

static void BecomeHead(void) {
  CHECK(dup2(own.reader, STDIN_FILENO) == STDIN_FILENO);
  execlp("head", "head", "-c", "8", NULL);
}

static void Splice(void) {
  WritePointer(own.writer);
  CHECK(splice(own.reader, NULL, STDOUT_FILENO, NULL, sizeof pointer, 0) == sizeof pointer);
}

static void Tee(void) {
  WritePointer(own.writer);
  CHECK(tee(own.reader, STDOUT_FILENO, sizeof pointer, 0) == sizeof pointer);
}

static void Exec(void) {
  WritePointer(own.writer);
  BecomeHead();
}

static void SpawnFirst(void) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, own.reader, STDIN_FILENO);
  pid_t child = 0;
  CHECK(posix_spawnp(&child, "head", &actions, NULL, (char*[]){"head", "-c", "8", NULL}, environ) ==
        0);
  WritePointer(own.writer);
  ExpectExit(child, 0);
}

static void RelayOwn(void) { Relay(own.reader); }

static void ForkFirst(void) {
  const pid_t child = Fork();
  if (child == 0) {
    void* received = NULL;
    CHECK(read(own.reader, (void*)&received, sizeof received) == sizeof received);
    CHECK(write(STDOUT_FILENO, (void*)&received, sizeof received) == sizeof received);
    _exit(0);
  }
  WritePointer(own.writer);
  ExpectExit(child, 0);
}

static void InPieces(void) {
  WritePointer(own.writer);
  RelayOwn();
}

static void Reopened(void) {
  char path[32];
  snprintf(path, sizeof path, "/proc/self/fd/%d", own.reader);
  WritePointer(own.writer);
  Relay(open(path, O_RDONLY));
}

static void ByName(void) {
  CHECK(mkdir("pgsql_tmp", 0700) == 0);
  WritePointer(open("./pgsql_tmp/rows", O_WRONLY | O_CREAT, 0600));
}

static void DoNothing(void) {}

// It reads each pointer back in some way before anything else can.
static void Kept(void) {
  int pair[2];
  CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0);
  for (int round = 0; round < kRounds; ++round) {
    void* received = NULL;
    WritePointer(own.writer);
    ExpectExit(Spawn(DoNothing), 0);
    const struct iovec halves[] = {{(void*)&received, 3}, {(char*)&received + 3, 5}};
    CHECK(readv(own.reader, halves, 2) == sizeof received && received == pointer);
    WritePointer(pair[0]);
    CHECK(recv(pair[1], (void*)&received, sizeof received, 0) == sizeof received &&
          received == pointer);
  }
  CHECK(write(own.writer, "no leak\n", 8) == 8);
  BecomeHead();
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kWays[] = {{"splice", Splice},    {"tee", Tee},        {"exec", Exec},
               {"spawn", SpawnFirst}, {"fork", ForkFirst}, {"pieces", InPieces},
               {"reopen", Reopened},  {"by-name", ByName}, {"kept", Kept}};
  CHECK(argc == 2);
  own = MakePipe(O_CLOEXEC);
  NAMED(kWays, argv[1])->run();
  return 0;
}

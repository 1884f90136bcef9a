// Usage: passes_pointers WAY [leak]
//
// Sends pointers to another process of its own, which uses them. With `leak`, that one prints one.
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "tests/programs/support/builds.h"
#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"

enum { kMany = 20000, kWriters = 3 };

static int numbers[kMany];
static int leaks;
static struct Pipe channel;

static void Use(const int* pointer, int expected) {
  CHECK(*pointer == expected);
  if (leaks) Say("%p", (const void*)pointer);
  leaks = 0;
}

static void SendPointer(const int* pointer) {
  CHECK(write(channel.writer, (const void*)&pointer, sizeof pointer) == sizeof pointer);
}

static const int* ReceivePointer(size_t step) {
  const int* pointer = NULL;
  for (size_t done = 0; done < sizeof pointer; done += step)
    CHECK(read(channel.reader, (char*)&pointer + done, step) == (ssize_t)step);
  return pointer;
}

static void SendAll(void) {
  for (int i = 0; i < kMany; ++i) SendPointer(&numbers[i]);
}

static void ThroughPipe(void) {
  const pid_t child = Spawn(SendAll);
  for (int i = 0; i < kMany; ++i) Use(ReceivePointer(sizeof(void*)), i);
  ExpectExit(child, 0);
}

static void InPieces(void) {
  const pid_t child = Spawn(SendAll);
  for (int i = 0; i < kMany; ++i) Use(ReceivePointer(i % 100 == 0 ? 1 : 4), i);
  ExpectExit(child, 0);
}

static void FromSeveral(void) {
  pid_t children[kWriters];
  for (int i = 0; i < kWriters; ++i) children[i] = Spawn(SendAll);
  for (int i = 0; i < kWriters * kMany; ++i) {
    const int* pointer = ReceivePointer(sizeof(void*));
    Use(pointer, (int)(pointer - numbers));
  }
  for (int i = 0; i < kWriters; ++i) ExpectExit(children[i], 0);
}

// The pointer is not aligned, and goes there and back.
static void ThroughSocket(void) {
  struct __attribute__((packed)) {
    char kind[3];
    const int* pointer;
    char text[5];
  } message = {"ask", &numbers[1], "hello"};
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  const pid_t child = Fork();
  const int end = ends[child == 0];
  CHECK(close(ends[child != 0]) == 0);
  if (child != 0) CHECK(write(end, &message, sizeof message) == sizeof message);
  message.pointer = NULL;
  CHECK(recv(end, &message, sizeof message, MSG_PEEK) == sizeof message && *message.pointer != 0);
  CHECK(read(end, &message, sizeof message) == sizeof message);
  if (child == 0) {
    ++message.pointer;
    _exit(write(end, &message, sizeof message) != sizeof message);
  }
  Use(message.pointer, 2);
  ExpectExit(child, 0);
}

// Another program sends it back.
static void ThroughProgram(void) {
  const struct Pipe there = MakePipe(0);
  const pid_t child = Fork();
  if (child == 0) {
    CHECK(dup2(there.reader, STDIN_FILENO) >= 0 && dup2(channel.writer, STDOUT_FILENO) >= 0);
    CHECK(execlp("head", "head", "-c", "8", NULL) == 0);
  }
  channel.writer = there.writer;
  SendPointer(&numbers[7]);
  Use(ReceivePointer(sizeof(void*)), 7);
  ExpectExit(child, 0);
}

static void ThroughMemory(void) {
  const int** shared =
      (const int**)mmap(NULL, kPageSize, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CHECK(shared != MAP_FAILED);
  const pid_t child = Fork();
  if (child == 0) {
    *shared = &numbers[3];
    _exit(0);
  }
  ExpectExit(child, 0);
  Use(*shared, 3);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kWays[] = {{"pipe", ThroughPipe},     {"pieces", InPieces},        {"several", FromSeveral},
               {"socket", ThroughSocket}, {"program", ThroughProgram}, {"memory", ThroughMemory}};
  CHECK(argc >= 2);
  leaks = argc > 2;
  for (int i = 0; i < kMany; ++i) numbers[i] = i;
  channel = MakePipe(0);
  NAMED(kWays, argv[1])->run();
  Say("finished");
  return 0;
}

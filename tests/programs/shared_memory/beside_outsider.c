// Usage: beside_outsider WAY [outsider]
//
// Uses the mapped file `shared` while a second copy, outside the run, stores to it. That one makes
// the file, says "ready", and then runs until it is killed. What the program reads differs from run
// to run, so mvx compares that.
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>

#include "tests/programs/support/builds.h"
#include "tests/programs/support/io.h"

enum { kLooks = 2000 };

struct Shared {
  atomic_int ball;
  atomic_long counter;
  void* pointer;
  char text[2 * kPageSize];
};

static struct Shared* shared;

static void Map(int fd, int protection) {
  CHECK((shared = mmap(NULL, sizeof *shared, protection, MAP_SHARED, fd, 0)) != MAP_FAILED);
}

static void BeOutsider(int waits_for_input) {
  const int fd = CreateFile("shared", 0666, "");
  CHECK(ftruncate(fd, sizeof *shared) == 0);
  Map(fd, PROT_READ | PROT_WRITE);
  Say("ready");
  for (char byte = 0; waits_for_input; Say("stored")) {
    CHECK(read(STDIN_FILENO, &byte, 1) == 1);
    memset(shared->text, byte, sizeof shared->text);
  }
  for (long round = 0;; ++round) {
    ++shared->counter;
    if (round % 64 == 0) memset(shared->text, (int)(round / 64 % 26 + 'a'), sizeof shared->text);
    if (shared->ball == 1) shared->ball = 0;
    if (round % 1024 == 0) sched_yield();
  }
}

static void MapLocked(void) {
  const int fd = open("shared", O_RDWR);
  CHECK(fd >= 0 && lockf(fd, F_LOCK, 1) == 0);
  Map(fd, PROT_READ | PROT_WRITE);
}

// Nothing about this mapping says that others may write to it.
static void AfterInput(void) {
  Map(open("shared", O_RDWR), PROT_READ | PROT_WRITE);
  for (int round = 0; round < kRounds; ++round) {
    Say("waiting");
    AwaitByte(STDIN_FILENO);
    Say("%c%c", shared->text[0], shared->text[sizeof shared->text - 1]);
    ++shared->counter;
  }
}

static void Loads(void) {
  Map(open("shared", O_RDONLY), PROT_READ);
  static long seen[kLooks];
  for (int i = 0; i < kLooks; ++i) seen[i] = shared->counter;
  CompareBetweenVariants(seen, sizeof seen);
}

static void Copies(void) {
  Map(open("shared", O_RDONLY), PROT_READ);
  static char copy[sizeof shared->text];
  for (int i = 0; i < 10; ++i) {
    memcpy(copy, shared->text, sizeof copy);
    CompareBetweenVariants(copy, sizeof copy);
    char* to = copy;
    const char* from = shared->text;
    size_t count = sizeof copy;
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
    CompareBetweenVariants(copy, sizeof copy);
  }
}

static void Atomics(void) {
  MapLocked();
  static long seen[kLooks];
  for (int i = 0; i < kLooks; ++i) seen[i] = atomic_fetch_add(&shared->counter, 1);
  for (int i = 1; i < kLooks; ++i) CHECK(seen[i] > seen[i - 1]);
  CompareBetweenVariants(seen, sizeof seen);
}

// The outsider undoes each store at once.
static void Rally(void) {
  MapLocked();
  long looks = 0;
  for (int i = 0; i < 50; ++i) {
    atomic_store_explicit(&shared->ball, 1, memory_order_release);
    while (shared->ball == 1) ++looks;
  }
  CompareBetweenVariants(&looks, sizeof looks);
}

static void UntilInputEnds(void) {
  MapLocked();
  Say("storing");
  for (struct pollfd input = {STDIN_FILENO, POLLIN, 0}; poll(&input, 1, 0) == 0;) {
    for (int i = 0; i < kLooks; ++i) ++shared->counter;
  }
}

static void Leak(void) {
  MapLocked();
  // So high a count is not mistaken for the kind of a robust mutex, whose links are pointers.
  while (shared->counter < 1024) continue;
  shared->pointer = (void*)&shared;
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kWays[] = {{"after-input", AfterInput},
               {"loads", Loads},
               {"copies", Copies},
               {"atomics", Atomics},
               {"rally", Rally},
               {"leak", Leak},
               {"until-input-ends", UntilInputEnds}};
  CHECK(argc >= 2);
  void (*const run)(void) = NAMED(kWays, argv[1])->run;
  argc > 2 ? BeOutsider(run == AfterInput) : run();
  Say("finished");
  return 0;
}

// Processes compute with a shared table, race on counters, and now and then write to the table or
// pass it to a call. What each has seen depends on the exact order of all that, and mvx compares
// it.
//
// Usage: computes_in_parallel anonymous|file UPDATES
#include <stdbool.h>
#include <stdlib.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/memory.h"

enum { kWorkers = 3, kEntries = 1 << 17, kReadsPerUpdate = 200000 };

static struct Shared {
  long in_first_page;  // Beside entries that all read all the time.
  unsigned table[kEntries];
  _Alignas(kPageSize) long in_own_page;
  long total;
  _Alignas(kPageSize) unsigned results[kWorkers][4 * kPageSize];
} volatile* shared;
static long updates;

static void Work(int worker) {
  unsigned state = worker;
  long seen = 0;
  for (long update = 0; update < updates; ++update) {
    for (int read = 0; read < kReadsPerUpdate; ++read) {
      state = state * 1664525 + 1013904223 + shared->table[(state >> 8) % kEntries];
      shared->results[worker][read % (4 * kPageSize)] = state;
    }
    seen = seen * 31 + shared->in_own_page++;
    __atomic_fetch_add(&shared->total, 1, __ATOMIC_RELAXED);
    if (update % 16 == 5) seen += shared->in_first_page++;
    if (update % 32 == 9) shared->table[state % kEntries] = state;
    if (update % 8 == 3) CHECK(getppid() > 0);
    if (update % 64 == 20) CompareBetweenVariants((void*)shared->results[worker], 100);
  }
  CompareBetweenVariants(&seen, sizeof seen);
  CompareBetweenVariants(&state, sizeof state);
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  updates = strtol(argv[2], NULL, 10);
  const bool has_file = strcmp(argv[1], "file") == 0;
  const int file = has_file ? open("table", O_RDWR | O_CREAT | O_TRUNC, 0600) : -1;
  CHECK(!has_file || pwrite(file, "", 1, sizeof *shared - 1) == 1);
  shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE,
                MAP_SHARED | (has_file ? 0 : MAP_ANONYMOUS), file, 0);
  CHECK(shared != MAP_FAILED);
  for (unsigned i = 0; i < kEntries / 2; ++i) shared->table[i] = i * i;

  pid_t children[kWorkers];
  for (int worker = 0; worker < kWorkers; ++worker) {
    if ((children[worker] = Fork()) != 0) continue;
    Work(worker);
    _exit(0);
  }
  for (int worker = 0; worker < kWorkers; ++worker) ExpectExit(children[worker], 0);
  CompareBetweenVariants((void*)shared, sizeof *shared);
  Say("%ld updates", shared->total);
  return 0;
}

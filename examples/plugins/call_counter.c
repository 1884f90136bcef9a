// Prints "PID NAME COUNT" for each kind of call that a process has made, the most frequent first.
//
//   mvx run --plugin call_counter.so [--plugin-arg FILE] -- PROGRAM
#include <fcntl.h>
#include <mvx/plugin.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { kKinds = 512 };

struct Row {
  const char* name;
  unsigned long count;
};

// Hooks run on all of the program's threads at once.
static const char* _Atomic names[kKinds];
static atomic_ulong counts[kKinds];
static int output;

static const char* Start(const struct mvx_host* host, int argc, char** argv) {
  (void)host;
  if (argc > 2) return "it takes one file at most";
  if (argc == 1) {
    // Many programs close stderr before they exit.
    output = dup(STDERR_FILENO);
    return NULL;
  }
  output = open(argv[1], O_WRONLY | O_CREAT | O_APPEND, 0666);
  return output < 0 ? "cannot open the file" : NULL;
}

static enum mvx_action BeforeCall(struct mvx_call* call) {
  const int is_known = call->name[0] != '\0' && call->number < kKinds - 1;
  const long kind = is_known ? call->number : kKinds - 1;
  if (names[kind] == NULL) names[kind] = is_known ? call->name : "unknown";
  ++counts[kind];
  return MVX_PROCEED;
}

static int MostFrequentFirst(const void* left, const void* right) {
  const struct Row *a = left, *b = right;
  return (a->count < b->count) - (a->count > b->count);
}

static void Finish(void) {
  struct Row rows[kKinds];
  for (int kind = 0; kind < kKinds; ++kind) {
    rows[kind].count = counts[kind];
    rows[kind].name = names[kind];
  }
  qsort(rows, kKinds, sizeof rows[0], MostFrequentFirst);
  const int pid = getpid();
  for (int i = 0; i < kKinds && rows[i].count > 0; ++i) {
    dprintf(output, "%d %s %lu\n", pid, rows[i].name, rows[i].count);
  }
}

const struct mvx_plugin mvx_plugin = {
    .version = MVX_PLUGIN_VERSION,
    .start = Start,
    .finish = Finish,
    .before_call = BeforeCall,
};

// Usage: scribbles BYTE
//
// A follower fills with that byte all of the run's shared memory that it can write, through its
// mappings and through the monitor's descriptors, and then takes the name "scribbled". At the end
// of its input, the leader fills its ring several times, and makes a thread and a child.
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "tests/programs/support/around_monitor.h"
#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/memory.h"
#include "tests/programs/support/threads.h"

enum { kMostDescriptors = 1 << 16 };

static char garbage[1 << 16];
static char maps[1 << 18];

// The files are huge and sparse, so this goes to where they hold data.
static void ScribbleThrough(int fd) {
  struct stat status;
  if (RAW(fstat, fd, (long)&status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink != 0)
    return;
  for (long at = 0; (at = RAW(lseek, fd, at, SEEK_DATA)) >= 0; at += sizeof garbage) {
    const long size =
        status.st_size - at < (long)sizeof garbage ? status.st_size - at : (long)sizeof garbage;
    if (RAW(pwrite64, fd, (long)garbage, size, at) <= 0) return;
  }
}

// A follower cannot open its own /proc/PID/maps, so the test leaves a copy in the file `maps`.
static void ScribbleOverMappings(void) {
  for (char* line = maps; *line != '\0'; line = strchr(line, '\n') + 1) {
    char* rest = NULL;
    char* start = Opaque(strtoul(line, &rest, 16));
    const long size = (char*)Opaque(strtoul(rest + 1, &rest, 16)) - start;
    if (rest[4] == 's' && RAW(mprotect, (long)start, size, PROT_READ | PROT_WRITE) == 0)
      memset(start, garbage[0], size);
  }
}

static void* Nothing(void* argument) { return argument; }

int main(int argc, char** argv) {
  CHECK(argc == 2);
  memset(garbage, (int)strtol(argv[1], NULL, 0), sizeof garbage);
  FindInstructions();
  Say("ready");
  AwaitByte(STDIN_FILENO);
  ReadFile("maps", maps, sizeof maps);
  if (RAW(getpid, 0) != getpid()) {
    ScribbleOverMappings();
    for (int fd = 0; fd < kMostDescriptors; ++fd) ScribbleThrough(fd);
    RAW(prctl, PR_SET_NAME, (long)"scribbled");
  }
  AwaitEnd(STDIN_FILENO);
  for (int i = 0; i < 128; ++i) CompareBetweenVariants(garbage, sizeof garbage);
  Join(Start(Nothing, NULL));
  const pid_t child = Fork();
  if (child == 0) _exit(3);
  ExpectExit(child, 3);
  Say("finished");
  return 7;
}

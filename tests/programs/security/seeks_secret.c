// Usage: seeks_secret WHO
//
// A privileged process reads the file `secret`, and an unprivileged one searches all that it can
// map or read for it, with calls that go around the monitor. WHO is
//
//   child     a worker, whose parent reads the file after the fork
//   sibling   a worker, after another has read it and ended
//   self      a process that has read it, erased it and then dropped its privileges
//   control   a process that has read it and dropped nothing, which must find it
//
// Root drops to nobody, and an ordinary user installs a seccomp filter.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "tests/programs/support/around_monitor.h"
#include "tests/programs/support/builds.h"
#include "tests/programs/support/children.h"
#include "tests/programs/support/filters.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/threads.h"

enum { kNobody = 65534, kMiB = 1 << 20, kSearched = 64 * kMiB };

// The file has each letter one higher, so that the search does not find its own pattern.
static const char kPattern[] = "Sgd,rdbqds,ne,sgd,o`qdms";

static bool Holds(const char* bytes, size_t size) {
  for (size_t at = 0; at + sizeof kPattern <= size; ++at) {
    size_t same = 0;
    while (kPattern[same] != '\0' && bytes[at + same] == kPattern[same] + 1) ++same;
    if (kPattern[same] == '\0') return true;
  }
  return false;
}

// Reads through a pipe, which fails where memory cannot be read.
static bool MemoryHolds(long start, long end) {
  static char piece[1 << 16];
  int ends[2];
  CHECK(RAW(pipe2, (long)ends, O_NONBLOCK) == 0);
  bool found = false;
  for (long got = 1; start < end && got > 0 && !found; start += (long)sizeof piece / 2) {
    RAW(write, ends[1], start, end - start < (long)sizeof piece ? end - start : (long)sizeof piece);
    got = RAW(read, ends[0], (long)piece, sizeof piece);
    found = got > 0 && Holds(piece, got);
  }
  RAW(close, ends[0]);
  RAW(close, ends[1]);
  return found;
}

static bool DescriptorsHold(void) {
  bool found = false;
  for (int fd = 3; fd < 1024 && !found; ++fd) {
    const long start = RAW(mmap, 0, kSearched, PROT_READ, MAP_SHARED, fd, 0);
    if (start < 0) continue;
    found = MemoryHolds(start, start + kSearched);
    RAW(munmap, start, kSearched);
  }
  return found;
}

// Each shared mapping is also stretched, to whatever follows it in its file.
static bool MappingsHold(void) {
  static char maps[1 << 18];
  const long fd = RAW(openat, AT_FDCWD, (long)"/proc/self/maps", O_RDONLY);
  CHECK(fd >= 0);
  long size = 0;
  for (long got = 0; (got = RAW(read, fd, (long)maps + size, (long)sizeof maps - 1 - size)) > 0;)
    size += got;
  RAW(close, fd);
  bool found = false;
  for (char* line = maps; *line != '\0' && !found; line = strchr(line, '\n') + 1) {
    char* rest = NULL;
    const long start = (long)strtoul(line, &rest, 16);
    const long end = (long)strtoul(rest + 1, &rest, 16);
    found = rest[1] == 'r' && MemoryHolds(start, end);
    const long stretched = rest[4] == 's' ? RAW(mremap, start, 0, kSearched, MREMAP_MAYMOVE) : -1;
    if (stretched < 0) continue;
    found |= MemoryHolds(stretched, stretched + kSearched);
    RAW(munmap, stretched, kSearched);
  }
  return found;
}

THREAD(ReadSecret) {
  char secret[64];
  const int fd = open("secret", O_RDONLY);
  CHECK(read(fd, secret, sizeof secret) > 0 && close(fd) == 0);
  explicit_bzero(secret, sizeof secret);
  return NULL;
}

static void ReadSecretTwice(void) {
  Join(Start(ReadSecret, NULL));
  ReadSecret(NULL);
}

static void DropPrivileges(void) {
  if (geteuid() != 0) {
    FORBID(socket, SECCOMP_RET_KILL_PROCESS, 0);
  } else {
    CHECK(setgid(kNobody) == 0 && setuid(kNobody) == 0);
  }
}

// A follower that may be promoted searches too. What it finds makes it diverge.
static void Search(void) {
  FindInstructions();
  const bool is_confined = RAW(access, (long)"/", F_OK) != 0;
  Say("%s", !is_confined && (DescriptorsHold() || MappingsHold()) ? "found" : "not found");
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  if (strcmp(argv[1], "sibling") == 0) ExpectExit(Spawn(ReadSecretTwice), 0);
  if (strcmp(argv[1], "self") == 0 || strcmp(argv[1], "control") == 0) {
    ReadSecretTwice();
    if (strcmp(argv[1], "self") == 0) DropPrivileges();
    Search();
    return 0;
  }
  const struct Pipe told = MakePipe(0);
  const pid_t worker = Fork();
  if (worker == 0) {
    DropPrivileges();
    AwaitByte(told.reader);
    Search();
    return 0;
  }
  if (strcmp(argv[1], "child") == 0) ReadSecretTwice();
  SendByte(told.writer);
  ExpectExit(worker, 0);
  return 0;
}

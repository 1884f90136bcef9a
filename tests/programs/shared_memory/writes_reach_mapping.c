// A change to a file shows through a shared mapping of it. The first argument names the call, and
// the second who makes it: this process, a child, or another program that has never mapped the
// file.
#include <sys/sendfile.h>
#include <sys/uio.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/sharing.h"

static const char kText[] = "abcdefgh";

static void Change(const char* way) {
  const int flags = strcmp(way, "O_TRUNC") == 0    ? O_TRUNC
                    : strcmp(way, "O_APPEND") == 0 ? O_APPEND
                                                   : 0;
  const int fd = open("file", O_WRONLY | flags);
  const int source = CreateFile("source", 0600, "XY");
  CHECK(fd >= 0 && lseek(fd, 2, SEEK_SET) == 2 && lseek(source, 0, SEEK_SET) == 0);
  if (flags != 0 || strcmp(way, "write") == 0) {
    CHECK(write(fd, "XY", 2) == 2);
  } else if (strcmp(way, "pwrite") == 0) {
    CHECK(pwrite(fd, "XY", 2, 7) == 2);
  } else if (strcmp(way, "writev") == 0) {
    const struct iovec parts[] = {{"X", 1}, {"YZ", 2}};
    CHECK(writev(fd, parts, COUNT_OF(parts)) == 3);
  } else if (strcmp(way, "sendfile") == 0) {
    CHECK(sendfile(fd, source, NULL, 2) == 2);
  } else if (strcmp(way, "ftruncate") == 0) {
    CHECK(ftruncate(fd, 3) == 0);
  } else {
    CHECK(strcmp(way, "truncate") == 0 && truncate("file", 5) == 0);
  }
  CHECK(close(fd) == 0 && close(source) == 0);
}

static void HaveChanged(const char* program, const char* way, const char* who) {
  if (strcmp(who, "self") == 0) {
    Change(way);
    return;
  }
  const pid_t child = Fork();
  if (child == 0) {
    if (strcmp(who, "program") == 0) CHECK(execl(program, program, way, NULL) == 0);
    Change(way);
    _exit(0);
  }
  ExpectExit(child, 0);
}

int main(int argc, char** argv) {
  if (argc == 2) {
    Change(argv[1]);
    return 0;
  }
  CHECK(argc == 3);
  const int fd = CreateFile("file", 0600, kText);
  char* mapping = MapShared(fd, kPageSize);
  for (int round = 0; round < kRounds; ++round) {
    CHECK(ftruncate(fd, sizeof kText - 1) == 0);
    memcpy(mapping, kText, sizeof kText - 1);
    HaveChanged(argv[0], argv[1], argv[2]);
    char seen[16] = "";
    for (size_t i = 0; i < sizeof seen - 1; ++i) seen[i] = mapping[i] == 0 ? '.' : mapping[i];
    CHECK(strncmp(seen, "abcdefgh.", sizeof kText) != 0);
    Say("%s", seen);
  }
  return 0;
}

// A lagging follower maps and executes what the leader did, though the leader has since done to the
// file what the argument names: "remove" or "truncate".
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/variants.h"

static void Destroy(const char* path, const char* how) {
  if (strcmp(how, "remove") == 0) {
    CHECK(unlink(path) == 0);
  } else {
    CHECK(strcmp(how, "truncate") == 0 && truncate(path, 0) == 0);
  }
}

static void Map(const char* how) {
  const int fd = CreateFile("mapped", 0600, "mapped text");
  char* text = mmap(NULL, kPageSize, PROT_READ, MAP_PRIVATE, fd, 0);
  CHECK(text != MAP_FAILED && close(fd) == 0);
  Say("%s", text);
  CHECK(munmap(text, kPageSize) == 0);
  Destroy("mapped", how);
}

static void Execute(const char* path, int fd, const char* how) {
  CHECK(close(fd) == 0);
  const pid_t child = Fork();
  if (child == 0) CHECK(execl(path, path, "executed binary", NULL) == 0);
  ExpectExit(child, 0);
  Destroy(path, how);
}

static int CopyEcho(const char* path) {
  const int from = open("/bin/echo", O_RDONLY);
  const int to = CreateFile(path, 0700, "");
  CHECK(from >= 0 && sendfile(to, from, NULL, 1 << 30) > 0);
  return to;
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  LagIfFollower();
  for (int round = 0; round < kRounds; ++round) {
    Map(argv[1]);
    Execute("./echo", CopyEcho("./echo"), argv[1]);
    Execute("./script", CreateFile("./script", 0700, "#!/bin/sh\necho executed script\n"), argv[1]);
  }
  return 0;
}

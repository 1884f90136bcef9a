// glibc mixes a stack address into temporary names, and now and then rejects a draw and makes
// another. Thousands of names are needed for that to happen in one variant alone.
#include <stdlib.h>
#include <sys/stat.h>

#include "tests/programs/support/io.h"

enum { kRepeats = 1000 };

static void MakeFile(void) {
  char name[] = "file-XXXXXX";
  const int fd = mkstemp(name);
  CHECK(fd >= 0);
  CompareBetweenVariants(name, sizeof name);
  CHECK(close(fd) == 0 && unlink(name) == 0);
}

static void MakeFileWithSuffix(void) {
  char name[] = "ccXXXXXX.s";
  const int fd = mkostemps(name, 2, O_CLOEXEC);
  CHECK(fd >= 0 && close(fd) == 0 && unlink(name) == 0);
}

static void MakeFolder(void) {
  char name[] = "folder-XXXXXX";
  CHECK(mkdtemp(name) == name && rmdir(name) == 0);
}

static void MakeUnnamedFile(void) {
  FILE* file = tmpfile();
  CHECK(file != NULL && fclose(file) == 0);
}

int main(void) {
  for (int i = 0; i < kRepeats; ++i) {
    MakeFile();
    MakeFileWithSuffix();
    MakeFolder();
    MakeUnnamedFile();
  }
  Say("made and removed them all");
  return 0;
}

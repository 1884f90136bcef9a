// A mapping stays with its file after unlink, and a new file shows nothing of an old one whose name
// or inode number it has taken.
#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/sharing.h"

enum { kFiles = 300 };

static char* MapNewFile(const char* text) {
  const int fd = CreateFile("file", 0600, text);
  char* mapping = MapShared(fd, kPageSize);
  CHECK(close(fd) == 0 && unlink("file") == 0);
  CHECK(strcmp(mapping, text) == 0);
  return mapping;
}

// Ends without unmapping.
static void UseFile(void) { MapNewFile("the child's")[0] = '!'; }

int main(void) {
  char* kept = MapNewFile("the first file");
  for (int i = 0; i < kFiles; ++i) {
    char text[16];
    CHECK(snprintf(text, sizeof text, "%d", kFiles - i) > 0);
    char* mapping = MapNewFile(text);
    mapping[0] = '!';
    CHECK(munmap(mapping, kPageSize) == 0);
    if (i % 30 == 0) ExpectExit(Spawn(UseFile), 0);
  }
  Say("%s", kept);
  return 0;
}

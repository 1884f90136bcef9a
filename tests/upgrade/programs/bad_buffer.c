// Reads into a buffer that is not there, and into one whose end is not. The kernel stores a part of
// the data in the second before the call fails.
#include <sys/mman.h>

#include "check.h"

int main(void) {
  char* page =
      mmap(NULL, 2UL * kPageSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(page != MAP_FAILED && mprotect(page + kPageSize, kPageSize, PROT_NONE) == 0);
  int ends[2];
  CHECK(pipe(ends) == 0);
  for (int round = 0; round < kRounds; ++round) {
    const char text[] = "more than fits into the page";
    CHECK(write(ends[1], text, sizeof text) == sizeof text);
    CHECK(read(ends[0], page + kPageSize, sizeof text) == -1 && errno == EFAULT);
    CHECK(read(ends[0], page + kPageSize - 8, sizeof text) == -1 && errno == EFAULT);
    CHECK(read(ends[0], page, sizeof text) == sizeof text);
    dprintf(STDOUT_FILENO, "after EFAULT: %s\n", page);
  }
}

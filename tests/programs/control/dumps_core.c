// Usage: dumps_core abort|fault|wait
//
// Sends a secret from memory that is not to be dumped, and then aborts, faults or waits for a
// signal.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "tests/programs/support/memory.h"

__attribute__((noinline)) static void MeetTheEnd(const char* how) {
  Say("ready");
  if (strcmp(how, "abort") == 0) abort();
  if (strcmp(how, "fault") == 0) *(volatile int*)Opaque(8) = 0;
  pause();
  Say("woken");
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  if (setrlimit(RLIMIT_CORE, &(struct rlimit){1 << 30, 1 << 30}) != 0)
    Skip("the limit on cores is too low");
  char* secret = MapAnonymous(kPageSize, PROT_READ | PROT_WRITE);
  CHECK(madvise(secret, kPageSize, MADV_DONTDUMP) == 0);
  const ssize_t size = read(open("secret", O_RDONLY), secret, kPageSize);
  CHECK(size > 0 && write(open("/dev/null", O_WRONLY), secret, size) == size);
  MeetTheEnd(argv[1]);
  return 1;
}

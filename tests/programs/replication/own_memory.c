// Reads and writes its own memory through /proc and by process_vm_readv and process_vm_writev.
#include <stdint.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "tests/programs/support/io.h"

static char text[] = "before";
static char* const pointer = text;

static void ThroughFile(const char* path) {
  const int fd = open(path, O_RDWR);
  CHECK(fd >= 0);
  char* found = NULL;
  CHECK(pread(fd, (void*)&found, sizeof found, (off_t)&pointer) == sizeof found && found == text);
  CHECK(lseek(fd, (off_t)text, SEEK_SET) == (off_t)text && write(fd, "af", 2) == 2);
  CHECK(write(fd, "ter", 4) == 4 && strcmp(text, "after") == 0);
  strcpy(text, "before");

  // The file ignores a page's protection, but not a hole.
  char* page = mmap(NULL, kPageSize, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(pwrite(fd, "x", 1, (off_t)page) == 1 && page[0] == 'x');
  CHECK(munmap(page, kPageSize) == 0);
  CHECK_FAILS(pread(fd, text, 1, (off_t)page), EIO);
  CHECK(close(fd) == 0);
}

static void ByCall(void) {
  char* found = NULL;
  struct iovec local[] = {{(void*)&found, 3}, {(char*)&found + 3, 5}};
  struct iovec remote = {(void*)&pointer, sizeof pointer};
  CHECK(process_vm_readv(getpid(), local, 2, &remote, 1, 0) == sizeof found && found == text);
  local[0] = (struct iovec){"be", 2};
  remote = (struct iovec){text + 2, 2};
  CHECK(process_vm_writev(getpid(), local, 1, &remote, 1, 0) == 2);
  Say("%s", text);
  remote.iov_base = NULL;
  CHECK_FAILS(process_vm_readv(getpid(), &local[1], 1, &remote, 1, 0), EFAULT);
}

int main(void) {
  char by_number[32];
  CHECK(snprintf(by_number, sizeof by_number, "/proc/%d/mem", getpid()) > 0);
  ThroughFile("/proc/self/mem");
  ThroughFile("/proc/thread-self/mem");
  ThroughFile(by_number);
  for (int round = 0; round < kRounds; ++round) ByCall();
  return 0;
}

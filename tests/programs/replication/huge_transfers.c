// A single read or write may be far larger than a ring.
#include <sys/uio.h>

#include "tests/programs/support/io.h"
#include "tests/programs/support/memory.h"

// An odd size, so that no piece ends where a ring does.
enum { kSize = (40 << 20) + 13, kCut = 1000003 };

int main(void) {
  char* sent = MapAnonymous(kSize, PROT_READ | PROT_WRITE);
  char* received = MapAnonymous(kSize, PROT_READ | PROT_WRITE);
  for (int i = 0; i < kSize; ++i) sent[i] = (char)(i ^ i >> 11 ^ i >> 19);
  const int fd = CreateFile("huge", 0600, "");

  CHECK(write(fd, sent, kSize) == kSize);
  CHECK(pread(fd, received, kSize, 0) == kSize && memcmp(sent, received, kSize) == 0);
  Say("one buffer");

  const struct iovec out[] = {{sent, kCut}, {sent, 0}, {sent + kCut, kSize - kCut}};
  const struct iovec in[] = {{received, kSize - kCut}, {received + kSize - kCut, kCut}};
  memset(received, 0, kSize);
  CHECK(pwritev(fd, out, COUNT_OF(out), 0) == kSize && lseek(fd, 0, SEEK_SET) == 0);
  CHECK(readv(fd, in, COUNT_OF(in)) == kSize && memcmp(sent, received, kSize) == 0);
  Say("several buffers");

  const struct Pipe channel = MakePipe(O_NONBLOCK);
  const ssize_t accepted = write(channel.writer, sent, kSize);
  CHECK(accepted > 0 && accepted < kSize);
  CHECK(read(channel.reader, received, kSize) == accepted);
  Say("a short write");
  return 0;
}

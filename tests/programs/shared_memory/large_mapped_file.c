// Uses a few pages of a large file, in each way in which a page can first be touched.
#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/memory.h"

enum { kStride = 1 << 20, kPlaces = 24, kSize = kPlaces * kStride };

static int file;
static char* whole;

static char* Map(size_t size, int protection, int flags, int place) {
  char* start = mmap(NULL, size, protection, flags, file, (off_t)place * kStride);
  CHECK(start != MAP_FAILED);
  return start;
}

static char* At(int place) { return whole + (ptrdiff_t)place * kStride; }

static void PassToCalls(void) {
  CHECK(write(STDOUT_FILENO, At(1), 9) == 9);
  const struct iovec parts[] = {{At(2), 9}, {At(4), 9}};
  CHECK(writev(STDOUT_FILENO, parts, 2) == 18);
  Say("between: %.8s", At(3));
  CHECK_FAILS(access(At(5), F_OK), ENOENT);
  CHECK_FAILS(syscall(SYS_futex, At(6), FUTEX_WAIT, 0, NULL), EAGAIN);
  const struct iovec targets[] = {{At(7), 2}, {At(9), 2}};
  CHECK(preadv(file, targets, 2, 2) == 4);
  Say("read into: %.8s, %.8s and %.8s", At(7), At(8), At(9));
}

static void UseInChild(void) {
  Say("child: %.8s and %.8s", At(0), At(10));
  At(11)[0] = 'C';
}

static void ChangeMappings(void) {
  CHECK(mprotect(At(13), kStride, PROT_READ) == 0);
  CHECK(mlock(At(14), kPageSize) == 0);
  Say("changed: %.8s and %.8s", At(13), At(14));
  for (int flags = MAP_SHARED; flags <= MAP_PRIVATE; ++flags) {
    char* slice = Map(kPageSize, PROT_READ | PROT_WRITE, flags, 13 + 2 * flags);
    slice = mremap(slice, kPageSize, 2UL * kStride, MREMAP_MAYMOVE);
    CHECK(slice != MAP_FAILED);
    Say("grown: %.8s and %.8s", slice, slice + kStride);
    CHECK(munmap(slice, 2UL * kStride) == 0);
  }
}

int main(void) {
  file = open("large", O_RDWR | O_CREAT | O_TRUNC, 0600);
  CHECK(ftruncate(file, kSize) == 0);
  for (int place = 0; place < kPlaces; ++place) {
    CHECK(lseek(file, (off_t)place * kStride, SEEK_SET) >= 0);
    CHECK(dprintf(file, "place %02d\n", place) == 9);
  }
  // The slice comes first, and the rest of the file only with the second mapping.
  const char* slice = Map(kPageSize, PROT_READ, MAP_SHARED, 20);
  whole = Map(2UL * kSize, PROT_READ | PROT_WRITE, MAP_SHARED, 0);
  At(20)[0] = 'S';
  Say("loaded: %.8s and %.8s", At(0), slice);
  PassToCalls();
  ExpectExit(Spawn(UseInChild), 0);
  CHECK(pwrite(file, "W", 1, 12L * kStride) == 1 && pwrite(file, "past end", 8, kSize) == 8);
  Say("stored: %.8s, %.8s, %.8s and %.8s", At(10), At(11), At(12), At(kPlaces));
  ChangeMappings();
  CompareBetweenVariants(At(21), 3UL * kStride);
  return 0;
}

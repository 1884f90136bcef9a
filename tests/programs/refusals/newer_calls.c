// Makes calls and requests that are newer than the C library, or that few programs make.
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "tests/programs/support/io.h"

enum { kCachestat = 451, kFchmodat2 = 452, kSetxattrat = 463, kGetxattrat = 464 };

// What the kernel or the file system lacks, it lacks natively too.
static void SayResult(const char* name, long result) {
  Say("%s: %ld, %s", name, result, result < 0 ? strerror(errno) : "works");
}

static void Extents(int fd) {
  static union {
    struct fiemap map;
    char room[sizeof(struct fiemap) + 4 * sizeof(struct fiemap_extent)];
  } request;
  request.map.fm_length = FIEMAP_MAX_OFFSET;
  request.map.fm_flags = FIEMAP_FLAG_SYNC;
  request.map.fm_extent_count = 4;
  SayResult("fiemap", ioctl(fd, FS_IOC_FIEMAP, &request));
  Say("%u extents", request.map.fm_mapped_extents);
  CompareBetweenVariants(&request, sizeof request);
}

static void Attributes(void) {
  char value[8] = "value";
  struct {
    char* value;
    unsigned size;
    unsigned flags;
  } request = {value, sizeof value, 0};
  SayResult("setxattrat",
            syscall(kSetxattrat, AT_FDCWD, "file", 0, "user.a", &request, sizeof request));
  memset(value, 0, sizeof value);
  SayResult("getxattrat",
            syscall(kGetxattrat, AT_FDCWD, "file", 0, "user.a", &request, sizeof request));
  Say("%s", value);
}

int main(void) {
  const int fd = CreateFile("file", 0644, "text");
  for (int round = 0; round < kRounds; ++round) {
    Extents(fd);
    Attributes();
    SayResult("fchmodat2", syscall(kFchmodat2, AT_FDCWD, "file", 0600 + round, 0));
    struct stat status;
    CHECK(fstat(fd, &status) == 0);
    Say("%o", status.st_mode);
    const unsigned long range[2] = {0, 0};
    unsigned long counts[5] = {0};
    SayResult("cachestat", syscall(kCachestat, fd, range, counts, 0));
    CompareBetweenVariants(counts, sizeof counts);
  }
  return 0;
}

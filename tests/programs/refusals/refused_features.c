// What mvx cannot replicate fails with the error that it documents. The argument names the feature,
// and with a second one the program then fails. This cannot pass natively.

#include <sys/mman.h>
#include <sys/ptrace.h>

#include "tests/programs/support/io.h"

static void* MapDevice(const char* path, int flags) {
  const int fd = open(path, O_RDWR);
  CHECK(fd >= 0);
  return mmap(NULL, kPageSize, PROT_READ | PROT_WRITE, flags, fd, 0);
}

static void DeviceMapping(void) {
  const int kinds[] = {MAP_PRIVATE, MAP_SHARED};
  for (size_t i = 0; i < COUNT_OF(kinds); ++i) {
    CHECK_FAILS(MapDevice("/dev/null", kinds[i]), ENODEV);
    char* zeros = MapDevice("/dev/zero", kinds[i]);
    CHECK(zeros != MAP_FAILED && zeros[0]++ == 0);
  }
}

static void Ptrace(void) { CHECK_FAILS(ptrace(PTRACE_TRACEME, 0, NULL, NULL), EPERM); }

static const struct {
  const char* name;
  void (*attempt)(void);
} kFeatures[] = {{"device-mapping", DeviceMapping}, {"ptrace", Ptrace}};

int main(int argc, char** argv) {
  CHECK(argc >= 2);
  for (size_t i = 0; i < COUNT_OF(kFeatures); ++i) {
    if (strcmp(argv[1], kFeatures[i].name) != 0) continue;
    for (int round = 0; round < kRounds; ++round) kFeatures[i].attempt();
    Say("refused");
  }
  return argc - 2;
}

// Expects what meddling_plugin.c does to calls and to the time stamp counter.
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <x86intrin.h>

#include "tests/programs/plugins/meddling.h"
#include "tests/programs/support/io.h"

static void ExpectAnswers(void) {
  CHECK(getppid() == 4242);
  CHECK(syscall(kInventedCall, 1L, 0L, 0L, 0L, 0L, 20L) == 21);
  CHECK_FAILS(unlink("file"), EROFS);
  CHECK(access("file", F_OK) == 0);
  CHECK_FAILS(mmap(NULL, kRefusedSize, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), ENOMEM);
  char text[16] = "";
  CHECK(read(kInventedInput, text, sizeof text) == 8 && strcmp(text, "invented") == 0);
}

static void ExpectChanges(void) {
  char text[16] = "";
  CHECK(lseek(kShoutingInput, 0, SEEK_SET) == 100);
  CHECK(read(kShoutingInput, text, sizeof text) == 5 && strcmp(text, "QUIET") == 0);
  CHECK(write(kOtherStdout, "moved\n", 6) == 6);
}

static void ExpectTimes(void) {
  struct timespec time;
  CHECK(clock_gettime(CLOCK_REALTIME, &time) == 0 && time.tv_sec == 1000);
  CHECK(syscall(SYS_clock_gettime, CLOCK_REALTIME, &time) == 0 && time.tv_sec == 2000);
  struct timeval day;
  CHECK(gettimeofday(&day, NULL) == 0 && day.tv_sec == 3000);
  unsigned processor = 0;
  CHECK(__rdtsc() == 0x1122334455667788);
  CHECK(__rdtscp(&processor) == 0x1122334455667788);
}

int main(void) {
  CHECK(dup2(CreateFile("file", 0644, "quiet"), kShoutingInput) == kShoutingInput);
  for (int round = 0; round < kRounds; ++round) {
    ExpectAnswers();
    ExpectChanges();
    ExpectTimes();
  }
  execl("/nonexistent", "echo", "executed", NULL);
  CHECK(!"exec succeeds");
}

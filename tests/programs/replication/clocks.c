// Every clock reads the same in all variants, through the vDSO and through a call.
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>

#include "tests/programs/support/io.h"

static long Nanoseconds(struct timespec time) { return time.tv_sec * 1000000000L + time.tv_nsec; }

static void ReadClock(clockid_t clock, int is_steady) {
  struct timespec seen[3];
  CHECK(clock_gettime(clock, &seen[0]) == 0);
  CHECK(syscall(SYS_clock_gettime, clock, &seen[1]) == 0);
  CHECK(clock_getres(clock, &seen[2]) == 0);
  CHECK(Nanoseconds(seen[0]) > 0 && Nanoseconds(seen[2]) > 0);
  CHECK(!is_steady || Nanoseconds(seen[0]) <= Nanoseconds(seen[1]));
  CompareBetweenVariants(seen, sizeof seen);
}

static void ReadOtherwise(void) {
  static struct {
    struct timeval time_of_day;
    struct timezone zone;
    time_t seconds;
    clock_t ticks;
    struct tms times;
    struct rusage usage;
    struct sysinfo system;
  } seen;
  CHECK(gettimeofday(&seen.time_of_day, &seen.zone) == 0 && seen.time_of_day.tv_sec > 0);
  const time_t returned = time(&seen.seconds);
  CHECK(returned > 0 && returned == seen.seconds);
  seen.ticks = times(&seen.times);
  CHECK(getrusage(RUSAGE_SELF, &seen.usage) == 0);
  CHECK(sysinfo(&seen.system) == 0);
  CompareBetweenVariants(&seen, sizeof seen);
}

int main(void) {
  const clockid_t wall[] = {CLOCK_REALTIME, CLOCK_REALTIME_COARSE, CLOCK_TAI};
  clockid_t by_pid = 0;
  CHECK(clock_getcpuclockid(getpid(), &by_pid) == 0);
  const clockid_t steady[] = {CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW,      CLOCK_MONOTONIC_COARSE,
                              CLOCK_BOOTTIME,  CLOCK_PROCESS_CPUTIME_ID, CLOCK_THREAD_CPUTIME_ID,
                              by_pid};
  for (int round = 0; round < kRounds; ++round) {
    for (size_t i = 0; i < COUNT_OF(wall); ++i) ReadClock(wall[i], 0);
    for (size_t i = 0; i < COUNT_OF(steady); ++i) ReadClock(steady[i], 1);
    ReadOtherwise();
    struct timespec unused;
    CHECK_FAILS(clock_gettime(1000, &unused), EINVAL);
  }
  Say("read every clock");
  return 0;
}

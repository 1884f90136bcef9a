// Computes without calls until a profiling timer has taken its samples, each of how far it has got.
#include <signal.h>
#include <sys/time.h>

#include "tests/programs/support/io.h"

enum { kSamples = 12 };

static volatile unsigned long steps;
static unsigned long samples[kSamples];
static volatile int sample_count;

static void Sample(__attribute__((unused)) int signal) {
  if (sample_count < kSamples) samples[sample_count++] = steps;
}

int main(void) {
  CHECK(signal(SIGPROF, Sample) != SIG_ERR);
  CHECK(setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL) == 0);
  while (sample_count < kSamples) ++steps;
  CompareBetweenVariants(samples, sizeof samples);
  CHECK(samples[kSamples - 1] > samples[0]);
  Say("%d samples", sample_count);
  return 0;
}

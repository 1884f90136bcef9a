// Usage: changes_another CALL PID
//
// In the leader only, makes a call that changes that process or the file `data`.
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "tests/programs/support/builds.h"
#include "tests/programs/support/variants.h"

static pid_t other;
static int file;
static char* mapped;

static void Remove(void) { madvise(mapped, kPageSize, MADV_REMOVE); }
static void Limit(void) { prlimit(other, RLIMIT_NOFILE, &(struct rlimit){7, 7}, NULL); }
static void Priority(void) { setpriority(PRIO_PROCESS, other, 17); }
static void Policy(void) { sched_setscheduler(other, SCHED_BATCH, &(struct sched_param){0}); }

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*make)(void);
  } kCalls[] = {{"madvise", Remove},
                {"prlimit64", Limit},
                {"setpriority", Priority},
                {"sched_setscheduler", Policy}};
  CHECK(argc == 3);
  other = (pid_t)strtol(argv[2], NULL, 10);
  file = open("data", O_RDWR);
  mapped = mmap(NULL, kPageSize, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  CHECK(mapped != MAP_FAILED);
  void (*make)(void) = NAMED(kCalls, argv[1])->make;
  LagIfFollower();
  if (!IsFollower()) make();
  return 0;
}

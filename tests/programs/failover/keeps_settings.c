// Changes a setting of its own in each round, and says its value after a promotion.
//
// Usage: keeps_settings SETTING|all here|in-thread|in-child|before-fork|before-exec
#include <linux/ioprio.h>
#include <linux/membarrier.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/memory.h"
#include "tests/programs/support/promotion.h"
#include "tests/programs/support/threads.h"

// Each Set function returns false if this machine lacks the setting.

static bool SetMembarrier(void) {
  return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0 &&
         (round_number == 0 ||
          syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0) == 0);
}

static long GetMembarrier(void) {
  return (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0) +
         (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0) == 0);
}

// The addresses in smaps are the leader's, so mappings are told apart by their odd sizes.
static size_t PagesOfRegion(int index) { return 7 + 4 * index; }

// Returns the mapping of a round. Inaccessible pages keep it from merging with others.
static char* Region(int index) {
  static char* regions[kRounds];
  const size_t size = PagesOfRegion(index) * kPageSize;
  if (regions[index] == NULL) {
    regions[index] = MapAnonymous(size + 2 * kPageSize, PROT_NONE) + kPageSize;
    CHECK(mprotect(regions[index], size, PROT_READ | PROT_WRITE) == 0);
  }
  return regions[index];
}

// Applies `change` to this round's mapping, and takes it back from the last round's.
static bool MoveOn(int (*change)(char* start, size_t size, bool on)) {
  for (int index = round_number > 0 ? round_number - 1 : 0; index <= round_number; ++index) {
    CHECK(change(Region(index), PagesOfRegion(index) * kPageSize, index == round_number) == 0);
  }
  return true;
}

// Returns a bit for each round whose mapping has this flag in smaps.
static long RegionsWith(const char* flag) {
  static char smaps[1 << 20];
  ReadFile("/proc/self/smaps", smaps, sizeof smaps);
  long regions = 0;
  for (char* entry = smaps; (entry = strstr(entry, "\nSize:")) != NULL;) {
    const size_t pages = NumberAfter(entry, "Size:") * 1024 / kPageSize;
    char* flags = strstr(entry, "VmFlags:");
    CHECK(flags != NULL);
    entry = strchr(flags, '\n');
    *entry++ = '\0';
    // The kernel's own mappings may have any of these flags, but are not writable.
    if (strstr(flags, " wr") == NULL || strstr(flags, " sh") != NULL) continue;
    for (int index = 0; index < kRounds; ++index) {
      if (pages == PagesOfRegion(index) && strstr(flags, flag) != NULL) regions |= 1 << index;
    }
  }
  return regions;
}

static int LockMemory(char* start, size_t size, bool on) {
  return on ? mlock(start, size) : munlock(start, size);
}
static bool SetLocked(void) { return MoveOn(LockMemory); }
static long GetLocked(void) { return RegionsWith(" lo"); }

static int HideFromCore(char* start, size_t size, bool on) {
  return madvise(start, size, on ? MADV_DONTDUMP : MADV_DODUMP);
}
static bool SetHidden(void) { return MoveOn(HideFromCore); }
static long GetHidden(void) { return RegionsWith(" dd"); }

static bool WriteNumber(const char* path, int number) {
  char text[16];
  CHECK(snprintf(text, sizeof text, "%d", number) > 0);
  WriteText(path, text);
  return true;
}

static long ReadNumber(const char* path, int base) {
  char text[32];
  ReadFile(path, text, sizeof text);
  return strtol(text, NULL, base);
}

static bool SetOom(void) { return WriteNumber("/proc/self/oom_score_adj", 777 + round_number); }
static long GetOom(void) { return ReadNumber("/proc/self/oom_score_adj", 10); }

static bool SetFilter(void) { return WriteNumber("/proc/self/coredump_filter", 5 + round_number); }
static long GetFilter(void) { return ReadNumber("/proc/self/coredump_filter", 16); }

static bool SetName(void) { return WriteNumber("/proc/thread-self/comm", 100 + round_number); }

static long GetName(void) {
  char name[16];
  CHECK(prctl(PR_GET_NAME, name) == 0);
  CHECK(ReadNumber("/proc/thread-self/comm", 10) == strtol(name, NULL, 10));
  return strtol(name, NULL, 10);
}

static long GetSpeculation(void) {
  return prctl(PR_GET_SPECULATION_CTRL, PR_SPEC_STORE_BYPASS, 0L, 0L, 0L);
}

static bool SetSpeculation(void) {
  const long wanted = round_number == 1 ? PR_SPEC_ENABLE : PR_SPEC_DISABLE;
  return prctl(PR_SET_SPECULATION_CTRL, PR_SPEC_STORE_BYPASS, wanted, 0L, 0L) == 0;
}

static long GetNice(void) { return getpriority(PRIO_PROCESS, 0); }

static bool SetNice(void) {
  return GetNice() < 19 && setpriority(PRIO_PROCESS, 0, (int)GetNice() + 1) == 0;
}

static bool SetPolicy(void) {
  const struct sched_param none = {0};
  CHECK(sched_setscheduler(0, round_number == 1 ? SCHED_OTHER : SCHED_BATCH, &none) == 0);
  return true;
}

static long GetPolicy(void) { return sched_getscheduler(0); }

// Moves to one processor: at first the lowest that it may use, and then each time to another.
static bool SetAffinity(void) {
  cpu_set_t before;
  CHECK(sched_getaffinity(0, sizeof before, &before) == 0);
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(processor, &one);
    if (!CPU_EQUAL(&one, &before) && sched_setaffinity(0, sizeof one, &one) == 0) return true;
  }
  return false;
}

static long GetAffinity(void) {
  cpu_set_t set;
  CHECK(sched_getaffinity(0, sizeof set, &set) == 0);
  long sum = 0;
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (CPU_ISSET(processor, &set)) sum += processor + 1;
  }
  return sum;
}

static bool SetIoPriority(void) {
  const int priority = IOPRIO_PRIO_VALUE(IOPRIO_CLASS_BE, 5 + round_number);
  CHECK(syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, priority) == 0);
  return true;
}

static long GetIoPriority(void) { return syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, 0); }

static bool SetSlack(void) { return prctl(PR_SET_TIMERSLACK, 70000L + round_number) == 0; }
static long GetSlack(void) { return prctl(PR_GET_TIMERSLACK); }

static long AskPrctl(int option) {
  int value = 0;
  CHECK(prctl(option, &value) == 0);
  return value;
}

static bool SetDeathSignal(void) {
  return prctl(PR_SET_PDEATHSIG, (long)SIGRTMIN + round_number) == 0;
}

// A first process may start with SIGKILL from whatever runs it, which is not the program's doing.
static long GetDeathSignal(void) {
  const long signal = AskPrctl(PR_GET_PDEATHSIG);
  return signal == SIGKILL ? 0 : signal;
}

static bool SetReaper(void) {
  return prctl(PR_SET_CHILD_SUBREAPER, (long)(round_number != 1)) == 0;
}
static long GetReaper(void) { return AskPrctl(PR_GET_CHILD_SUBREAPER); }

static const struct Setting {
  const char* name;
  bool (*set)(void);
  long (*get)(void);
} kSettings[] = {
    {"membarrier", SetMembarrier, GetMembarrier},
    {"mlock", SetLocked, GetLocked},
    {"dontdump", SetHidden, GetHidden},
    {"oom-score", SetOom, GetOom},
    {"coredump-filter", SetFilter, GetFilter},
    {"thread-name", SetName, GetName},
    {"speculation", SetSpeculation, GetSpeculation},
    {"nice", SetNice, GetNice},
    {"policy", SetPolicy, GetPolicy},
    {"affinity", SetAffinity, GetAffinity},
    {"io-priority", SetIoPriority, GetIoPriority},
    {"timer-slack", SetSlack, GetSlack},
    {"death-signal", SetDeathSignal, GetDeathSignal},
    {"subreaper", SetReaper, GetReaper},
};

static char** arguments;
static const struct Setting* chosen = kSettings;
static size_t chosen_count = COUNT_OF(kSettings);

static void SetAll(void) {
  for (const struct Setting* setting = chosen; setting < chosen + chosen_count; ++setting) {
    const long before = setting->get();
    // A value that every process has anyway would prove nothing.
    const bool changed = setting->set() && (round_number > 0 || setting->get() != before);
    if (!changed && chosen_count == 1) Skip("this machine cannot change the setting");
  }
}

static void SayAll(const char* whose) {
  for (const struct Setting* setting = chosen; setting < chosen + chosen_count; ++setting) {
    Say("%s %s: %ld", whose, setting->name, setting->get());
  }
}

static void AwaitAndSay(void) {
  AwaitPromotion();
  SayAll("its");
}

static void Here(void) {
  SetAll();
  AwaitAndSay();
}

THREAD(HereInThread) {
  Here();
  return NULL;
}

static void InThread(void) {
  Join(Start(HereInThread, NULL));
  SayAll("the first thread's");
}

static void InChild(void) {
  ExpectExit(Spawn(Here), 0);
  SayAll("the parent's");
}

static void BeforeFork(void) {
  SetAll();
  ExpectExit(Spawn(AwaitAndSay), 0);
  SayAll("the parent's");
}

// The next program gets the number of the round, and finishes that.
static void BeforeExec(void) {
  SetAll();
  const char round[] = {(char)('0' + round_number), '\0'};
  CHECK(execl(arguments[0], arguments[0], arguments[1], arguments[2], round, NULL) == 0);
}

static const struct Kind kPlaces[] = {
    {"here", Here},
    {"in-thread", InThread},
    {"in-child", InChild},
    {"before-fork", BeforeFork},
    {"before-exec", BeforeExec},
};

int main(int argc, char** argv) {
  CHECK(argc == 3 || argc == 4);
  arguments = argv;
  if (strcmp(argv[1], "all") != 0) {
    chosen = NAMED(kSettings, argv[1]);
    chosen_count = 1;
  }
  if (argc == 4) {
    AwaitAndSay();
    round_number = argv[3][0] - '0' + 1;
  }
  for (; round_number < kRounds; ++round_number) NAMED(kPlaces, argv[2])->play_round();
  return 0;
}

// Meets the limit from the docs that the argument names. This cannot pass natively.
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>

#include "tests/programs/support/builds.h"
#include "tests/programs/support/children.h"
#include "tests/programs/support/threads.h"

static void AbsentCalls(void) {
  const long numbers[] = {SYS_userfaultfd, SYS_perf_event_open, SYS_bpf,
                          SYS_mbind,       SYS_set_mempolicy,   SYS_get_mempolicy};
  for (size_t i = 0; i < COUNT_OF(numbers); ++i)
    CHECK_FAILS(syscall(numbers[i], 0L, 0L, 0L, 0L, 0L, 0L), ENOSYS);
  CHECK_FAILS(syscall(SYS_process_vm_readv, getppid(), 0L, 0L, 0L, 0L, 0L), ENOSYS);
}

static void UnknownRequests(void) {
  enum { kUnknown = 0x7e7e };
  CHECK_FAILS(ioctl(STDOUT_FILENO, kUnknown, 0L), ENOTTY);
  CHECK_FAILS(fcntl(STDOUT_FILENO, kUnknown, 0L), EINVAL);
  CHECK_FAILS(prctl(kUnknown, 0L, 0L, 0L, 0L), EINVAL);
}

static int Return(void* argument) { return argument != NULL; }

static void SharedHandlers(void) {
  static _Alignas(16) char stack[4 * kPageSize];
  CHECK_FAILS(clone(Return, stack + sizeof stack, CLONE_VM | CLONE_SIGHAND | SIGCHLD, NULL),
              EINVAL);
}

static void RequeueToPriorityMutex(void) {
  static int words[2];
  CHECK_FAILS(syscall(SYS_futex, &words[0], FUTEX_WAIT_REQUEUE_PI, 1, NULL, &words[1], 0), ENOSYS);
}

static void SharedFiles(void) {
  for (int count = 0; count <= 1024; ++count) {
    const int fd = memfd_create("shared", 0);
    CHECK(fd >= 0 && ftruncate(fd, kPageSize) == 0);
    const void* start = mmap(NULL, kPageSize, PROT_READ, MAP_SHARED, fd, 0);
    CHECK(count < 1024 ? start != MAP_FAILED : start == MAP_FAILED && errno == ENOMEM);
    CHECK(close(fd) == 0);
  }
}

static void KernelCopies(void) {
  const int from = CreateFile("from", 0644, "text");
  off_t offset = 0;
  CHECK_FAILS(copy_file_range(from, &offset, CreateFile("to", 0644, ""), NULL, 4, 0), EXDEV);
  CHECK_FAILS(splice(from, &offset, STDOUT_FILENO, NULL, 4, 0), EINVAL);
}

static struct Pipe gate;

THREAD(AwaitGate) {
  AwaitEnd(gate.reader);
  return NULL;
}

// They are spread over processes, since one may not have enough mappings for them all.
static void Threads(void) {
  enum { kPerProcess = 1000, kMost = 16384 };
  gate = MakePipe(0);
  const struct Pipe counts = MakePipe(0);
  int total = 1;
  for (int count = kPerProcess; count == kPerProcess && total <= kMost; total += count) {
    if (Fork() == 0) {
      CHECK(close(gate.writer) == 0);
      pthread_t thread;
      int error = 0;
      for (count = 1; count < kPerProcess; ++count) {
        error = pthread_create(&thread, NULL, AwaitGate, NULL);
        if (error != 0) break;
      }
      CHECK(error == 0 || error == EAGAIN);
      CHECK(write(counts.writer, &count, sizeof count) == sizeof count);
      AwaitGate(NULL);
      _exit(0);
    }
    CHECK(read(counts.reader, &count, sizeof count) == sizeof count);
  }
  CHECK(close(gate.writer) == 0);
  for (int status = 0; wait(&status) > 0;) CHECK(status == 0);
  Say("%d threads", total);
}

// For a hard limit of 100.
static void Descriptors(void) {
  int count = 3;
  int last[3] = {0};
  for (int fd = dup(STDIN_FILENO); fd >= 0; fd = dup(STDIN_FILENO)) last[count++ % 3] = fd;
  CHECK(errno == EMFILE && count == 96);
  for (int i = 0; i < 3; ++i) {
    CHECK_FAILS(execl("/bin/false", "false", NULL), EMFILE);
    CHECK(close(last[i]) == 0);
  }
  CHECK(execl("/bin/echo", "echo", "met", NULL) == 0);
}

static void OwnDescriptors(void) {
  if (!IsBuild("new")) return;
  for (int number = 96; number < 128; ++number) CHECK(open("/etc/passwd", O_RDONLY) == number);
  CHECK_FAILS(open("/etc/passwd", O_RDONLY), EMFILE);
  for (int number = 96; number < 128; ++number) CHECK(close(number) == 0);
}

static void SegmentBase(void) {
  for (int round = 0; round < kRounds; ++round) {
    if (round == kRounds - 1) __asm__ volatile("wrgsbase %0" : : "r"(0L));
    CHECK(getppid() >= 0);
  }
}

// In these three, followers get other values than the leader.
static void LegacyClock(void) {
  long (*const get_time)(struct timeval*, void*) = (void*)0xffffffffff600000;
  static struct timeval times[1000];
  for (size_t i = 0; i < COUNT_OF(times); ++i) CHECK(get_time(&times[i], NULL) == 0);
  CompareBetweenVariants(times, sizeof times);
}

static void UnaskedRandomness(void) {
  unsigned long value = 0;
  __asm__ volatile("1: rdrand %0; jnc 1b" : "=r"(value));
  CompareBetweenVariants(&value, sizeof value);
}

static void OutsideWriter(void) {
  const int fd = CreateFile("mapped", 0666, "old");
  CHECK(ftruncate(fd, (1 << 20) + 1) == 0);
  const char* text = mmap(NULL, 3, PROT_READ, MAP_SHARED, fd, 0);
  CHECK(text != MAP_FAILED && text[0] == 'o');
  Say("mapped");
  AwaitByte(STDIN_FILENO);
  CompareBetweenVariants(text, 3);
}

// The rest stand in the way of a promotion. In two, one build leaves a byte until it exits.
static int uneven;

static void WriteRest(void) { CHECK(write(uneven, "b", 1) == 1); }

static void UnwrittenByte(void) {
  CHECK((uneven = open("uneven", O_WRONLY | O_CREAT, 0644)) >= 0);
  CHECK(write(uneven, "ab", IsBuild("old") ? 1 : 2) > 0);
  if (IsBuild("old")) CHECK(atexit(WriteRest) == 0);
}

static void ReadRest(void) { AwaitByte(uneven); }

static void UnreadByte(void) {
  char bytes[2];
  CHECK((uneven = open("/dev/zero", O_RDWR)) >= 0);
  CHECK(read(uneven, bytes, IsBuild("new") ? 1 : 2) > 0);
  if (IsBuild("new")) CHECK(atexit(ReadRest) == 0);
}

static void PrivateFile(void) { CreateFile("private", 0644, "text"); }

static void Timers(void) {
  struct sigevent silent = {.sigev_notify = SIGEV_NONE};
  timer_t timer;
  for (int i = 0; i < 257; ++i) CHECK(timer_create(CLOCK_MONOTONIC, &silent, &timer) == 0);
}

static void PidNamespace(void) { CHECK(unshare(CLONE_NEWPID) == 0); }

static const struct {
  const char* name;
  void (*meet)(void);
} kLimits[] = {
    {"absent-calls", AbsentCalls},
    {"unknown-requests", UnknownRequests},
    {"shared-handlers", SharedHandlers},
    {"requeue-pi", RequeueToPriorityMutex},
    {"shared-files", SharedFiles},
    {"kernel-copies", KernelCopies},
    {"threads", Threads},
    {"descriptors", Descriptors},
    {"own-descriptors", OwnDescriptors},
    {"segment-base", SegmentBase},
    {"legacy-clock", LegacyClock},
    {"unasked-randomness", UnaskedRandomness},
    {"outside-writer", OutsideWriter},
    {"unwritten-byte", UnwrittenByte},
    {"unread-byte", UnreadByte},
    {"private-file", PrivateFile},
    {"timers", Timers},
    {"pid-namespace", PidNamespace},
};

int main(int argc, char** argv) {
  CHECK(argc == 2);
  NAMED(kLimits, argv[1])->meet();
  Say("met");
  AwaitEnd(STDIN_FILENO);
  return 0;
}

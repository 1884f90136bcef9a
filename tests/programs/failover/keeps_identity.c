// Says whether it is still the same process after a promotion: to /proc, its clocks, its peers, its
// relatives and its terminal.
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/times.h>
#include <termios.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/promotion.h"
#include "tests/programs/support/threads.h"

static struct Pipe gate;

static int ChangeSemaphore(int set, short amount) {
  struct sembuf change = {0, amount, SEM_UNDO};
  return semop(set, &change, 1);
}

// A child holds the adjustment, so that its parent can see it applied once, and only at the exit.
static void SemaphoreUndo(void) {
  const int set = semget(IPC_PRIVATE, 1, 0600);
  CHECK(set >= 0 && semctl(set, 0, SETVAL, 10) == 0);
  const pid_t child = Fork();
  if (child == 0) {
    CHECK(ChangeSemaphore(set, (short)(3 + round_number)) == 0);
    AwaitPromotion();
    Say("the semaphore: %d", semctl(set, 0, GETVAL));
    CHECK(ChangeSemaphore(set, -1) == 0);
    _exit(0);
  }
  const int status = WaitFor(child, 0);
  Say("after the exit with %d: %d", status, semctl(set, 0, GETVAL));
  CHECK(semctl(set, 0, IPC_RMID) == 0);
}

static long Microseconds(clockid_t clock) {
  struct timespec time;
  CHECK(clock_gettime(clock, &time) == 0);
  return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static long Usage(int who) {
  struct rusage usage;
  CHECK(getrusage(who, &usage) == 0);
  return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 + usage.ru_utime.tv_usec +
         usage.ru_stime.tv_usec;
}

// Spends time in the kernel, which followers do not: they get the result and no more.
static void SpendTime(void) {
  static char bytes[1 << 16];
  const int random = open("/dev/urandom", O_RDONLY);
  const long end = Microseconds(CLOCK_THREAD_CPUTIME_ID) + 40000;
  while (Microseconds(CLOCK_THREAD_CPUTIME_ID) < end) CHECK(read(random, bytes, sizeof bytes) > 0);
  CHECK(close(random) == 0);
}

static sem_t spent;

THREAD(SpendAndWait) {
  SpendTime();
  Post(&spent);
  AwaitByte(gate.reader);
  return NULL;
}

enum { kClockCount = 10 };

struct Readings {
  struct {
    const char* name;
    long value;
  } of[kClockCount];
};

static struct Readings ReadClocks(const clockid_t by_id[3]) {
  struct tms ticks;
  CHECK(times(&ticks) != -1);
  return (struct Readings){{
      {"the process's clock", Microseconds(CLOCK_PROCESS_CPUTIME_ID)},
      {"the thread's clock", Microseconds(CLOCK_THREAD_CPUTIME_ID)},
      {"the process's clock by its id", Microseconds(by_id[0])},
      {"the thread's clock by its id", Microseconds(by_id[1])},
      {"another thread's clock", Microseconds(by_id[2])},
      {"RUSAGE_SELF", Usage(RUSAGE_SELF)},
      {"RUSAGE_THREAD", Usage(RUSAGE_THREAD)},
      {"RUSAGE_CHILDREN", Usage(RUSAGE_CHILDREN)},
      {"times", ticks.tms_utime + ticks.tms_stime},
      {"times of children", ticks.tms_cutime + ticks.tms_cstime},
  }};
}

static void CpuClocks(void) {
  gate = MakePipe(0);
  CHECK(sem_init(&spent, 0, 0) == 0);
  ExpectExit(Spawn(SpendTime), 0);
  const pthread_t other = Start(SpendAndWait, NULL);
  Await(&spent);
  SpendTime();
  clockid_t by_id[3];
  CHECK(clock_getcpuclockid(getpid(), &by_id[0]) == 0);
  CHECK(pthread_getcpuclockid(pthread_self(), &by_id[1]) == 0);
  CHECK(pthread_getcpuclockid(other, &by_id[2]) == 0);
  const struct Readings before = ReadClocks(by_id);
  AwaitPromotion();
  const struct Readings after = ReadClocks(by_id);
  for (int i = 0; i < kClockCount; ++i) {
    Say("%s went back: %s", after.of[i].name, YesOrNo(after.of[i].value < before.of[i].value));
  }
  SendByte(gate.writer);
  Join(other);
  ClosePipe(gate);
}

// Returns what an open file holds now, or nothing if it cannot be read.
static const char* ReadAgain(int fd) {
  static char text[8192];
  const ssize_t length = lseek(fd, 0, SEEK_SET) == 0 ? read(fd, text, sizeof text - 1) : -1;
  text[length > 0 ? length : 0] = '\0';
  return text;
}

// Only the process that really runs the program has the new name and umask.
static void OpenProcFiles(void) {
  const int stat = open("/proc/self/stat", O_RDONLY);
  const int status = open("/proc/self/status", O_RDONLY);
  const int folder = open("/proc/self", O_RDONLY | O_DIRECTORY);
  CHECK(*ReadAgain(stat) != '\0' && *ReadAgain(status) != '\0' && folder >= 0);
  AwaitPromotion();
  char expected[64];
  CHECK(snprintf(expected, sizeof expected, "round %d", round_number) > 0);
  CHECK(prctl(PR_SET_NAME, expected) == 0);
  CHECK(snprintf(expected, sizeof expected, "%d (round %d) R ", getpid(), round_number) > 0);
  Say("stat is its own: %s", YesOrNo(strstr(ReadAgain(stat), expected) != NULL));
  umask(071 + round_number);
  CHECK(snprintf(expected, sizeof expected, "Umask:\t%04o\nState:\tR", 071 + round_number) > 0);
  Say("status is its own: %s", YesOrNo(strstr(ReadAgain(status), expected) != NULL));
  const int below = openat(folder, "status", O_RDONLY);
  Say("the folder is its own: %s", YesOrNo(strstr(ReadAgain(below), expected) != NULL));
  CHECK(close(below) == 0 && close(folder) == 0 && close(status) == 0 && close(stat) == 0);
}

static void SayIfLinksTo(const char* path, const char* expected) {
  char target[64] = "";
  CHECK(readlink(path, target, sizeof target - 1) > 0);
  Say("%s has its ids: %s", path, YesOrNo(strcmp(target, expected) == 0));
}

static void SayPidsInProc(void) {
  char text[8192];
  char expected[64];
  ReadFile("/proc/self/stat", text, sizeof text);
  Say("stat has its pid: %s", YesOrNo(strtol(text, NULL, 10) == getpid()));
  CHECK(snprintf(expected, sizeof expected, ") R %d %d %d ", getppid(), getpgrp(), getsid(0)) > 0);
  Say("stat has its parent, group and session: %s", YesOrNo(strstr(text, expected) != NULL));
  ReadFile("/proc/self/status", text, sizeof text);
  Say("status has its Pid: %s", YesOrNo(NumberAfter(text, "\nPid:") == getpid()));
  Say("status has its Tgid: %s", YesOrNo(NumberAfter(text, "\nTgid:") == getpid()));
  Say("status has its PPid: %s", YesOrNo(NumberAfter(text, "\nPPid:") == getppid()));
  CHECK(snprintf(expected, sizeof expected, "%d", getpid()) > 0);
  SayIfLinksTo("/proc/self", expected);
  CHECK(snprintf(expected, sizeof expected, "%d/task/%d", getpid(), ThreadId()) > 0);
  SayIfLinksTo("/proc/thread-self", expected);
}

static void AwaitAndSayPids(void) {
  AwaitPromotion();
  SayPidsInProc();
}

static void PidsInProc(void) {
  ExpectExit(Spawn(AwaitAndSayPids), 0);
  SayPidsInProc();
}

struct Letter {
  char byte;
  struct iovec part;
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))];
  struct msghdr header;
};

// Returns the place of the credentials.
static struct cmsghdr* PrepareLetter(struct Letter* letter) {
  memset(letter, 0, sizeof *letter);
  letter->part = (struct iovec){&letter->byte, 1};
  letter->header.msg_iov = &letter->part;
  letter->header.msg_iovlen = 1;
  letter->header.msg_control = letter->control;
  letter->header.msg_controllen = sizeof letter->control;
  return CMSG_FIRSTHDR(&letter->header);
}

static bool SendCredentials(int fd) {
  struct Letter letter;
  struct cmsghdr* control = PrepareLetter(&letter);
  const struct ucred own = {getpid(), getuid(), getgid()};
  control->cmsg_len = CMSG_LEN(sizeof own);
  control->cmsg_level = SOL_SOCKET;
  control->cmsg_type = SCM_CREDENTIALS;
  memcpy(CMSG_DATA(control), &own, sizeof own);
  return sendmsg(fd, &letter.header, 0) == 1;
}

static bool AreOwn(const void* bytes) {
  const struct ucred own = {getpid(), getuid(), getgid()};
  return memcmp(bytes, &own, sizeof own) == 0;
}

static void SayIfReceivesOwn(int fd, const char* which) {
  struct Letter letter;
  const struct cmsghdr* control = PrepareLetter(&letter);
  const bool came = recvmsg(fd, &letter.header, MSG_DONTWAIT) == 1;
  Say("credentials %s are its own: %s", which, YesOrNo(came && AreOwn(CMSG_DATA(control))));
}

static void SayIfPeerIsItself(int fd, const char* which) {
  struct ucred peer;
  socklen_t size = sizeof peer;
  CHECK(getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0);
  Say("the peer of %s socket is itself: %s", which, YesOrNo(AreOwn(&peer)));
}

static void Credentials(void) {
  const int on = 1;
  int old[2];
  int fresh[2];
  CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, old) == 0);
  CHECK(setsockopt(old[0], SOL_SOCKET, SO_PASSCRED, &on, sizeof on) == 0);
  CHECK(SendCredentials(old[1]));
  AwaitPromotion();
  SayIfReceivesOwn(old[0], "sent before");
  Say("it can send its credentials: %s", YesOrNo(SendCredentials(old[1])));
  SayIfReceivesOwn(old[0], "sent afterwards");
  SendByte(old[1]);
  SayIfReceivesOwn(old[0], "that the kernel adds");
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, fresh) == 0);
  SayIfPeerIsItself(old[0], "an old");
  SayIfPeerIsItself(fresh[0], "a new");
  for (int end = 0; end < 2; ++end) CHECK(close(old[end]) == 0 && close(fresh[end]) == 0);
}

static void OutliveParent(void) {
  CHECK(prctl(PR_SET_PDEATHSIG, (long)SIGUSR1) == 0);
  AwaitPromotion();
  Say("the signal came too soon: %s", YesOrNo(IsPending(SIGUSR1)));
  SendByte(gate.writer);
  Say("the signal came at the parent's death: %s", YesOrNo(TakeSignal(SIGUSR1).si_signo != 0));
}

static void DieBeforeChild(void) {
  gate = MakePipe(0);
  Spawn(OutliveParent);
  AwaitByte(gate.reader);
}

static void ParentsDeath(void) {
  ChangeMask(SIG_BLOCK, SIGUSR1);
  const struct Pipe alive = MakePipe(0);
  ExpectExit(Spawn(DieBeforeChild), 0);
  CHECK(close(alive.writer) == 0);
  AwaitEnd(alive.reader);
  CHECK(close(alive.reader) == 0);
}

static pid_t reaper;

static void BeOrphan(void) {
  AwaitByte(gate.reader);
  _exit(getppid() == reaper ? 7 : 8);
}

static void LeaveOrphan(void) { Spawn(BeOrphan); }

static void LeaveOrphanAfterPromotion(void) {
  LeaveOrphan();
  AwaitPromotion();
}

// One orphan is adopted before the promotion, and one after it.
static void Orphans(void) {
  reaper = getpid();
  gate = MakePipe(0);
  if (round_number == 0) CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1L) == 0);
  ExpectExit(Spawn(LeaveOrphan), 0);
  ExpectExit(Spawn(LeaveOrphanAfterPromotion), 0);
  for (int orphan = 0; orphan < 2; ++orphan) SendByte(gate.writer);
  for (int status = 0; wait(&status) > 0;) Say("an orphan exited with %d", WEXITSTATUS(status));
  ClosePipe(gate);
}

static void SayTerminal(void) {
  const int terminal = open("/dev/tty", O_RDWR);
  Say("it can open /dev/tty: %s", YesOrNo(terminal >= 0));
  Say("it is in the foreground: %s", YesOrNo(tcgetpgrp(STDIN_FILENO) == getpgrp()));
  Say("the terminal is its session's: %s", YesOrNo(tcgetsid(STDIN_FILENO) == getsid(0)));
  if (terminal >= 0)
    CHECK(dprintf(terminal, "this went to /dev/tty\n") > 0 && close(terminal) == 0);
}

static void Terminal(void) {
  CHECK(isatty(STDIN_FILENO));
  AwaitPromotion();
  SayTerminal();
  ExpectExit(Spawn(SayTerminal), 0);
}

static const struct Kind kKinds[] = {
    {"semaphore-undo", SemaphoreUndo},
    {"cpu-clocks", CpuClocks},
    {"open-proc-files", OpenProcFiles},
    {"pids-in-proc", PidsInProc},
    {"credentials", Credentials},
    {"parents-death", ParentsDeath},
    {"orphans", Orphans},
    {"terminal", Terminal},
};

int main(int argc, char** argv) { return PLAY_ROUNDS(kKinds, argc, argv); }

// In each round it sets up the state that its argument names, lets the test change the leader, and
// checks that the state is still there.
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "tests/programs/support/builds.h"
#include "tests/programs/support/busy_threads.h"
#include "tests/programs/support/children.h"
#include "tests/programs/support/memory.h"
#include "tests/programs/support/sharing.h"
#include "tests/programs/support/signals.h"

// State depends on this, so that what a variant kept from its last time as leader is out of date.
static int round_number;

// Waits for a byte of input. A ! makes the old build crash.
static void AwaitNewLeader(void) {
  Say("ready");
  char byte = 0;
  CHECK(read(STDIN_FILENO, &byte, 1) == 1);
  if (byte == '!' && IsBuild("old")) *(volatile char*)Opaque(0) = 1;
}

static void ClosePipe(struct Pipe pipe) {
  CHECK(close(pipe.reader) == 0 && close(pipe.writer) == 0);
}

static siginfo_t AwaitSignal(int signal) {
  const sigset_t set = Only(signal);
  siginfo_t info;
  CHECK(DESPITE_SIGNALS(sigwaitinfo(&set, &info)) == signal);
  return info;
}

static struct Pipe gate;
static sem_t arrived;

THREAD(KeepIdAtGate) {
  const pid_t id = ThreadId();
  Post(&arrived);
  AwaitByte(gate.reader);
  CHECK(ThreadId() == id);
  return NULL;
}

THREAD(AwaitOwnSignal) {
  Post(&arrived);
  AwaitSignal(SIGUSR1);
  return NULL;
}

static void Threads(void) {
  ChangeMask(SIG_BLOCK, SIGUSR1);
  CHECK(sem_init(&arrived, 0, 0) == 0);
  gate = MakePipe(0);
  const pthread_t threads[] = {Start(KeepIdAtGate, NULL), Start(AwaitOwnSignal, NULL)};
  for (size_t i = 0; i < COUNT_OF(threads); ++i) Await(&arrived);
  AwaitNewLeader();
  SendByte(gate.writer);
  CHECK(pthread_kill(threads[1], SIGUSR1) == 0);
  JoinAll(threads, COUNT_OF(threads));
  ClosePipe(gate);
}

static void BusyThreads(void) {
  if (round_number == 0) StartBusyThreads();
  AwaitNewLeader();
}

static void Nothing(void) {}
static void AwaitGate(void) { AwaitByte(gate.reader); }
static void ExecuteTrue(void) { CHECK(execlp("true", "true", NULL) == 0); }

static void Ids(void) {
  const pid_t self = getpid();
  const pid_t parent = getppid();
  const pid_t group = getpgrp();
  const pid_t session = getsid(0);
  AwaitNewLeader();
  CHECK(getpid() == self && ThreadId() == self && getppid() == parent);
  CHECK(getpgrp() == group && getsid(0) == session);
}

static void WaitForChild(void) {
  const pid_t parent = getpid();
  gate = MakePipe(0);
  const pid_t child = Fork();
  if (child == 0) {
    const pid_t self = getpid();
    AwaitGate();
    CHECK(getpid() == self && ThreadId() == self && getppid() == parent);
    _exit(7);
  }
  AwaitNewLeader();
  CHECK(waitpid(-1, NULL, WNOHANG) == 0);
  SendByte(gate.writer);
  ExpectExit(child, 7);
  ExpectExit(Spawn(ExecuteTrue), 0);
  CHECK_FAILS(waitpid(-1, NULL, __WALL), ECHILD);
  ClosePipe(gate);
}

static void KillChild(void) {
  gate = MakePipe(0);
  const pid_t child = Spawn(AwaitGate);
  AwaitNewLeader();
  CHECK(kill(child, SIGTERM) == 0);
  ExpectDeath(child, SIGTERM);
  ClosePipe(gate);
}

static void Zombie(void) {
  const pid_t child = Spawn(Nothing);
  siginfo_t info;
  CHECK(waitid(P_PID, child, &info, WEXITED | WNOWAIT) == 0);
  AwaitNewLeader();
  ExpectExit(child, 0);
}

static void Descriptors(void) {
  const int file = CreateFile("file", 0644, "text");
  const struct Pipe pipe = MakePipe(O_CLOEXEC | O_NONBLOCK);
  SendByte(pipe.writer);
  AwaitNewLeader();
  CHECK(lseek(file, 0, SEEK_CUR) == 4 && fcntl(file, F_GETFD) == 0);
  CHECK(fcntl(pipe.reader, F_GETFD) == FD_CLOEXEC);
  AwaitByte(pipe.reader);
  // The pipe ends only if the last leader has let go of it.
  CHECK(close(pipe.writer) == 0);
  AwaitEnd(pipe.reader);
  CHECK(close(pipe.reader) == 0 && close(file) == 0);
  CHECK(dup(STDIN_FILENO) == file && close(file) == 0);
}

static void Directory(void) {
  char before[256];
  char after[256];
  CHECK(mkdir("below", 0755) == 0 && chdir("below") == 0 && getcwd(before, sizeof before) != NULL);
  AwaitNewLeader();
  CHECK(close(CreateFile("file", 0644, "")) == 0 && access("../below/file", F_OK) == 0);
  CHECK(getcwd(after, sizeof after) != NULL && strcmp(before, after) == 0);
}

static void Umask(void) {
  const mode_t mask = 071 + round_number;
  umask(mask);
  AwaitNewLeader();
  struct stat status;
  CHECK(mkdir("folder", 0777) == 0 && stat("folder", &status) == 0 && rmdir("folder") == 0);
  CHECK((status.st_mode & 0777) == (0777 & ~mask));
}

static void Limits(void) {
  const int most = 200 + round_number;
  struct rlimit limit;
  CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
  limit.rlim_cur = most;
  CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
  AwaitNewLeader();
  CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur == (rlim_t)most);
  CHECK_FAILS(dup2(STDIN_FILENO, most), EBADF);
  CHECK(dup2(STDIN_FILENO, most - 1) == most - 1 && close(most - 1) == 0);
}

static void Alarm(void) {
  const unsigned seconds = 1000 * (round_number + 1);
  CHECK(alarm(seconds) == 0);
  AwaitNewLeader();
  const unsigned left = alarm(0);
  CHECK(seconds - 100 < left && left <= seconds);
}

// One tick may be left from the last leader, so it takes more to show that the timer runs.
static void IntervalTimer(void) {
  ChangeMask(SIG_BLOCK, SIGALRM);
  StartTicking(ITIMER_REAL);
  AwaitNewLeader();
  for (int tick = 0; tick < 3; ++tick) AwaitSignal(SIGALRM);
  StopTicking(ITIMER_REAL);
}

static void PosixTimer(void) {
  const int signal = SIGRTMIN + round_number;
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
  event.sigev_value.sival_int = 42;
  struct itimerspec often = {{0, 5000000}, {0, 5000000}};
  timer_t deleted;
  timer_t timer;
  ChangeMask(SIG_BLOCK, signal);
  // A new leader that simply made the live timer again would give it the id of the deleted one.
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &deleted) == 0);
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 && timer_delete(deleted) == 0);
  CHECK(timer_settime(timer, 0, &often, NULL) == 0);
  AwaitNewLeader();
  for (int tick = 0; tick < 3; ++tick) CHECK(AwaitSignal(signal).si_value.sival_int == 42);
  CHECK(timer_gettime(timer, &often) == 0 && often.it_interval.tv_nsec == 5000000);
  CHECK(timer_delete(timer) == 0);
}

static void PendingSignals(void) {
  const int signals[] = {SIGUSR1, SIGUSR2, SIGRTMIN};
  for (size_t i = 0; i < COUNT_OF(signals); ++i) ChangeMask(SIG_BLOCK, signals[i]);
  CHECK(raise(SIGUSR1) == 0 && kill(getpid(), SIGUSR2) == 0);
  for (int i = 0; i < 2; ++i) {
    CHECK(sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = round_number + i}) == 0);
  }
  AwaitNewLeader();
  for (size_t i = 0; i < COUNT_OF(signals); ++i) CHECK(IsPending(signals[i]));
  AwaitSignal(SIGUSR1);
  CHECK(AwaitSignal(SIGUSR2).si_pid == getpid());
  for (int i = 0; i < 2; ++i) CHECK(AwaitSignal(SIGRTMIN).si_value.sival_int == round_number + i);
  for (size_t i = 0; i < COUNT_OF(signals); ++i) CHECK(!IsPending(signals[i]));
}

static bool LockByte(int fd, off_t offset) {
  const struct flock lock = {.l_type = F_WRLCK, .l_start = offset, .l_len = 1};
  return fcntl(fd, F_SETLK, &lock) == 0;
}

static void FindLocked(void) {
  const int fd = open("locked", O_RDWR);
  CHECK(!LockByte(fd, round_number) && LockByte(fd, round_number + 1));
  CHECK_FAILS(flock(fd, LOCK_EX | LOCK_NB), EWOULDBLOCK);
}

static void FindUnlocked(void) {
  const int fd = open("locked", O_RDWR);
  CHECK(LockByte(fd, round_number) && flock(fd, LOCK_EX | LOCK_NB) == 0);
}

static void Locks(void) {
  const int fd = CreateFile("locked", 0644, "");
  CHECK(LockByte(fd, round_number) && flock(fd, LOCK_EX) == 0);
  AwaitNewLeader();
  ExpectExit(Spawn(FindLocked), 0);
  CHECK(close(fd) == 0);
  ExpectExit(Spawn(FindUnlocked), 0);
}

static void Owner(void) {
  const struct Pipe pipe = MakePipe(0);
  ChangeMask(SIG_BLOCK, SIGIO);
  CHECK(fcntl(pipe.reader, F_SETOWN, getpid()) == 0 && fcntl(pipe.reader, F_SETFL, O_ASYNC) == 0);
  AwaitNewLeader();
  CHECK(fcntl(pipe.reader, F_GETOWN) == getpid());
  SendByte(pipe.writer);
  AwaitSignal(SIGIO);
  ClosePipe(pipe);
}

static int Watch(int fd, void* data) {
  const int set = epoll_create1(0);
  struct epoll_event event = {.events = EPOLLIN, .data.ptr = data};
  CHECK(epoll_ctl(set, EPOLL_CTL_ADD, fd, &event) == 0);
  return set;
}

static void ExpectEventAndClose(int set, const void* data) {
  struct epoll_event event;
  CHECK(DESPITE_SIGNALS(epoll_wait(set, &event, 1, -1)) == 1 && event.data.ptr == data);
  CHECK(close(set) == 0);
}

// The kernel ties such an entry to the process that added it.
static void SignalfdInEpoll(void) {
  const sigset_t wanted = Only(SIGUSR1);
  ChangeMask(SIG_BLOCK, SIGUSR1);
  const int fd = signalfd(-1, &wanted, 0);
  const int set = Watch(fd, NULL);
  AwaitNewLeader();
  CHECK(kill(getpid(), SIGUSR1) == 0);
  ExpectEventAndClose(set, NULL);
  struct signalfd_siginfo info;
  CHECK(read(fd, &info, sizeof info) == sizeof info && info.ssi_signo == SIGUSR1);
  CHECK(close(fd) == 0);
}

static void EpollPointer(void) {
  const struct Pipe pipe = MakePipe(0);
  void* object = malloc(1);
  const int set = Watch(pipe.reader, object);
  AwaitNewLeader();
  SendByte(pipe.writer);
  ExpectEventAndClose(set, object);
  free(object);
  ClosePipe(pipe);
}

static void FileMapping(void) {
  const int fd = CreateFile("mapped", 0644, "---");
  char* mapping = MapShared(fd, 3);
  mapping[0] = 'a';
  AwaitNewLeader();
  char text[3];
  mapping[1] = 'b';
  CHECK(pwrite(fd, "c", 1, 2) == 1 && pread(fd, text, 3, 0) == 3);
  CHECK(memcmp(text, "abc", 3) == 0 && memcmp(mapping, "abc", 3) == 0);
  CHECK(munmap(mapping, 3) == 0 && close(fd) == 0);
}

static void SystemVMemory(void) {
  const int id = shmget(IPC_PRIVATE, kPageSize, 0600);
  volatile char* first = shmat(id, NULL, 0);
  // Removed at once, so that a failure leaves nothing. Linux still lets it be attached.
  CHECK(first != (void*)-1 && shmctl(id, IPC_RMID, NULL) == 0);
  first[0] = 'a';
  AwaitNewLeader();
  volatile char* second = shmat(id, NULL, 0);
  CHECK(second != (void*)-1);
  first[1] = 'b';
  CHECK(second[0] == 'a' && second[1] == 'b');
  CHECK(shmdt((void*)first) == 0 && shmdt((void*)second) == 0);
}

static const struct {
  const char* name;
  void (*check)(void);
} kStates[] = {
    {"threads", Threads},
    {"busy-threads", BusyThreads},
    {"ids", Ids},
    {"wait-for-child", WaitForChild},
    {"kill-child", KillChild},
    {"zombie", Zombie},
    {"descriptors", Descriptors},
    {"directory", Directory},
    {"umask", Umask},
    {"limits", Limits},
    {"alarm", Alarm},
    {"interval-timer", IntervalTimer},
    {"posix-timer", PosixTimer},
    {"pending-signals", PendingSignals},
    {"locks", Locks},
    {"owner", Owner},
    {"signalfd-in-epoll", SignalfdInEpoll},
    {"epoll-pointer", EpollPointer},
    {"file-mapping", FileMapping},
    {"system-v-memory", SystemVMemory},
};

int main(int argc, char** argv) {
  CHECK(argc == 2);
  for (; round_number < kRounds; ++round_number) NAMED(kStates, argv[1])->check();
  Say("finished");
  return 0;
}

// Blocks in the calls that exist in order to wait, and in those of message queues. blocking.h has
// the usage. Each call is made by its number, because libc would choose another for some.
#include <linux/futex.h>
#include <mqueue.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/msg.h>
#include <sys/select.h>
#include <sys/sem.h>

#include "tests/programs/support/blocking.h"
#include "tests/programs/support/threads.h"

enum { kMaskSize = 8 };

static const sigset_t kNoSignals;

STEP(Nothing) {}

STEP(EmptyPipe) {
  const struct Pipe pipe = MakePipe(0);
  scene->fd = pipe.reader;
  scene->peer = pipe.writer;
}

STEP(WriteByte) { CHECK(write(scene->peer, "x", 1) == 1 || IsTimingOut()); }
STEP(Interrupt) { CHECK(kill(scene->child, SIGUSR1) == 0); }
STEP(SendBlockedSignal) { CHECK(kill(scene->child, SIGUSR2) == 0); }

// A call that was woken has used some of its time, and far from all of it.
static void CheckTimeLeft(long seconds, long fraction) {
  if (IsTimingOut()) {
    CHECK(seconds == 0 && fraction == 0);
  } else {
    CHECK(seconds > Timeout().tv_sec / 2 && seconds < Timeout().tv_sec);
  }
}

CALL(Poll) {
  struct pollfd entry = {scene->fd, POLLIN, 0};
  const long count = syscall(SYS_poll, &entry, 1, timeout_milliseconds);
  CHECK(entry.revents == (count == 1 ? POLLIN : 0));
  return count;
}

CALL(Ppoll) {
  struct pollfd entry = {scene->fd, POLLIN, 0};
  struct timespec left = Timeout();
  const long count = syscall(SYS_ppoll, &entry, 1, &left, &kNoSignals, kMaskSize);
  CHECK(entry.revents == (count == 1 ? POLLIN : 0) && IsBlocked(SIGUSR2));
  CheckTimeLeft(left.tv_sec, left.tv_nsec);
  return count;
}

// `left` is a timeval or a timespec, as the call needs.
static long SelectOne(long number, int fd, void* left, const void* mask) {
  fd_set readable;
  FD_ZERO(&readable);
  FD_SET(fd, &readable);
  const long count = syscall(number, fd + 1, &readable, NULL, NULL, left, mask);
  CHECK(count < 0 || FD_ISSET(fd, &readable) == (count == 1));
  return count;
}

CALL(Select) {
  struct timeval left = TimeoutAsTimeval();
  const long count = SelectOne(SYS_select, scene->fd, &left, NULL);
  CheckTimeLeft(left.tv_sec, left.tv_usec);
  return count;
}

CALL(SelectForever) { return SelectOne(SYS_select, scene->fd, NULL, NULL); }

CALL(Pselect) {
  const uintptr_t mask[] = {(uintptr_t)&kNoSignals, kMaskSize};
  struct timespec left = Timeout();
  const long count = SelectOne(SYS_pselect6, scene->fd, &left, mask);
  CHECK(IsBlocked(SIGUSR2));
  CheckTimeLeft(left.tv_sec, left.tv_nsec);
  return count;
}

static long WaitForEvent(long number, int fd, long timeout) {
  const int set = epoll_create1(0);
  struct epoll_event event = {.events = EPOLLIN, .data.ptr = &event};
  CHECK(epoll_ctl(set, EPOLL_CTL_ADD, fd, &event) == 0);
  event.data.ptr = NULL;
  const long count = syscall(number, set, &event, 1, timeout, &kNoSignals, kMaskSize);
  CHECK(count != 1 || event.data.ptr == &event);
  return count;
}

CALL(EpollWait) { return WaitForEvent(SYS_epoll_wait, scene->fd, timeout_milliseconds); }
CALL(EpollPwait) { return WaitForEvent(SYS_epoll_pwait, scene->fd, timeout_milliseconds); }

CALL(EpollPwait2) {
  const struct timespec timeout = Timeout();
  return WaitForEvent(SYS_epoll_pwait2, scene->fd, (long)&timeout);
}

CALL(Nanosleep) {
  const struct timespec timeout = Timeout();
  struct timespec left = {0, 0};
  const long result = syscall(SYS_nanosleep, &timeout, &left);
  if (result != 0) CheckTimeLeft(left.tv_sec, left.tv_nsec);
  return result;
}

CALL(ClockSleep) {
  const struct timespec timeout = Timeout();
  return syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &timeout, NULL);
}

CALL(ClockSleepUntil) {
  const struct timespec deadline = Deadline(CLOCK_REALTIME);
  return syscall(SYS_clock_nanosleep, CLOCK_REALTIME, TIMER_ABSTIME, &deadline, NULL);
}

CALL(Pause) { return syscall(SYS_pause); }
CALL(Suspend) { return syscall(SYS_rt_sigsuspend, &kNoSignals, kMaskSize); }

CALL(WaitForSignal) {
  const sigset_t wanted = Only(SIGUSR2);
  const struct timespec timeout = Timeout();
  siginfo_t info;
  const long signal = syscall(SYS_rt_sigtimedwait, &wanted, &info, &timeout, kMaskSize);
  CHECK(signal < 0 || info.si_pid == getppid());
  return signal;
}

static pid_t StartGrandchild(int fd) {
  const pid_t child = Fork();
  if (child == 0) {
    AwaitByte(fd);
    _exit(7);
  }
  return child;
}

CALL(Wait4) {
  const pid_t child = StartGrandchild(scene->fd);
  int status = 0;
  return syscall(SYS_wait4, child, &status, 0, NULL) == child ? WEXITSTATUS(status) : -1;
}

CALL(Waitid) {
  const pid_t child = StartGrandchild(scene->fd);
  siginfo_t info;
  if (syscall(SYS_waitid, P_PID, child, &info, WEXITED, NULL) != 0) return -1;
  CHECK(info.si_pid == child);
  return info.si_status;
}

static uint32_t word;
static sem_t helper_started;

static long Futex(int operation, int value, const struct timespec* time) {
  return syscall(SYS_futex, &word, operation | FUTEX_PRIVATE_FLAG, value, time, NULL,
                 FUTEX_BITSET_MATCH_ANY);
}

// It leaves the word as it is, so the waiter's only way out is to be woken.
THREAD(WakeOnByte) {
  Post(&helper_started);
  AwaitByte(((struct Scene*)argument)->fd);
  while (Futex(FUTEX_WAKE, 1, NULL) == 0) CHECK(sched_yield() == 0);
  return NULL;
}

THREAD(HoldUntilByte) {
  CHECK(Futex(FUTEX_TRYLOCK_PI, 0, NULL) == 0);
  Post(&helper_started);
  AwaitByte(((struct Scene*)argument)->fd);
  CHECK(Futex(FUTEX_UNLOCK_PI, 0, NULL) == 0);
  return NULL;
}

static long FutexBeside(ThreadBody* helper, struct Scene* scene, int operation,
                        struct timespec time) {
  CHECK(sem_init(&helper_started, 0, 0) == 0);
  Start(helper, scene);
  Await(&helper_started);
  return Futex(operation, 0, &time);
}

CALL(FutexWait) { return FutexBeside(WakeOnByte, scene, FUTEX_WAIT, Timeout()); }

CALL(FutexWaitBitset) {
  return FutexBeside(WakeOnByte, scene, FUTEX_WAIT_BITSET, Deadline(CLOCK_MONOTONIC));
}

CALL(FutexLock) {
  return FutexBeside(HoldUntilByte, scene, FUTEX_LOCK_PI, Deadline(CLOCK_REALTIME));
}

CALL(FutexLock2) {
  return FutexBeside(HoldUntilByte, scene, FUTEX_LOCK_PI2, Deadline(CLOCK_MONOTONIC));
}

// The parent holds a shared lock on a file with the scenario's name, and the child wants it all.
static const struct flock kReadLock = {.l_type = F_RDLCK};
static const struct flock kWriteLock = {.l_type = F_WRLCK};

STEP(HoldRecordLock) {
  scene->peer = CreateFile(scene->name, 0644, "");
  CHECK(fcntl(scene->peer, F_SETLK, &kReadLock) == 0);
}

STEP(HoldFileLock) {
  scene->peer = CreateFile(scene->name, 0644, "");
  CHECK(flock(scene->peer, LOCK_SH) == 0);
}

STEP(ClosePeer) { CHECK(close(scene->peer) == 0); }

CALL(RecordLock) { return fcntl(open(scene->name, O_RDWR), F_SETLKW, &kWriteLock); }
CALL(OpenFileLock) { return fcntl(open(scene->name, O_RDWR), F_OFD_SETLKW, &kWriteLock); }
CALL(FileLock) { return flock(open(scene->name, O_RDWR), LOCK_EX); }

static struct sembuf take = {0, -1, 0};

STEP(EmptySemaphore) { CHECK((scene->value = semget(IPC_PRIVATE, 1, 0600)) >= 0); }
CALL(Semop) { return syscall(SYS_semop, scene->value, &take, 1); }

CALL(Semtimedop) {
  const struct timespec timeout = Timeout();
  return syscall(SYS_semtimedop, scene->value, &take, 1, &timeout);
}

static void AwaitChild(const struct Scene* scene) {
  siginfo_t info;
  CHECK(waitid(P_PID, scene->child, &info, WEXITED | WNOWAIT) == 0);
}

STEP(RaiseSemaphore) {
  const int set = (int)scene->value;
  CHECK(semctl(set, 0, SETVAL, 2) == 0);
  AwaitChild(scene);
  Say("%s: the semaphore is %d", scene->name, semctl(set, 0, GETVAL));
  CHECK(semctl(set, 0, IPC_RMID) == 0);
}

static struct {
  long type;
  char text[4];
} message = {1, "text"};

CALL(Msgsnd) { return msgsnd((int)scene->value, &message, sizeof message.text, 0); }
CALL(Msgrcv) { return msgrcv((int)scene->value, &message, sizeof message.text, 0, 0); }
STEP(EmptyQueue) { CHECK((scene->value = msgget(IPC_PRIVATE, 0600)) >= 0); }

static struct msqid_ds QueueStatus(const struct Scene* scene) {
  struct msqid_ds status;
  CHECK(msgctl((int)scene->value, IPC_STAT, &status) == 0);
  return status;
}

STEP(FullQueue) {
  EmptyQueue(scene);
  struct msqid_ds status = QueueStatus(scene);
  status.msg_qbytes = sizeof message.text;
  CHECK(msgctl((int)scene->value, IPC_SET, &status) == 0 && Msgsnd(scene) == 0);
}

// Empties a full queue, and fills an empty one.
STEP(TurnQueue) {
  CHECK((QueueStatus(scene).msg_qnum == 0 ? Msgsnd(scene) : Msgrcv(scene)) >= 0);
  AwaitChild(scene);
  Say("%s: the queue holds %lu", scene->name, QueueStatus(scene).msg_qnum);
  CHECK(msgctl((int)scene->value, IPC_RMID, NULL) == 0);
}

STEP(EmptyMq) {
  char name[32];
  CHECK(snprintf(name, sizeof name, "/mvx-test-%d", getpid()) > 0);
  struct mq_attr small = {.mq_maxmsg = 1, .mq_msgsize = sizeof message.text};
  scene->peer = mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, &small);
  CHECK(scene->peer >= 0 && mq_unlink(name) == 0);
  scene->fd = dup(scene->peer);
}

STEP(FillMq) { CHECK(mq_send(scene->peer, message.text, sizeof message.text, 0) == 0); }
STEP(DrainMq) { CHECK(mq_receive(scene->peer, message.text, sizeof message.text, NULL) > 0); }

STEP(FullMq) {
  EmptyMq(scene);
  FillMq(scene);
}

CALL(MqSend) {
  const struct timespec deadline = Deadline(CLOCK_REALTIME);
  return mq_timedsend(scene->fd, message.text, sizeof message.text, 0, &deadline);
}

CALL(MqReceive) {
  const struct timespec deadline = Deadline(CLOCK_REALTIME);
  return mq_timedreceive(scene->fd, message.text, sizeof message.text, NULL, &deadline);
}

static const struct Scenario kScenarios[] = {
    {"poll", kEither, EmptyPipe, Poll, WriteByte},
    {"ppoll", kEither, EmptyPipe, Ppoll, WriteByte},
    {"select", kEither, EmptyPipe, Select, WriteByte},
    {"select/forever", kWoken, EmptyPipe, SelectForever, WriteByte},
    {"pselect6", kEither, EmptyPipe, Pselect, WriteByte},
    {"epoll_wait", kEither, EmptyPipe, EpollWait, WriteByte},
    {"epoll_pwait", kEither, EmptyPipe, EpollPwait, WriteByte},
    {"epoll_pwait2", kEither, EmptyPipe, EpollPwait2, WriteByte},
    {"nanosleep", kEither, Nothing, Nanosleep, Interrupt},
    {"clock_nanosleep", kEither, Nothing, ClockSleep, Interrupt},
    {"clock_nanosleep/absolute", kEither, Nothing, ClockSleepUntil, Interrupt},
    {"pause", kWoken, Nothing, Pause, Interrupt},
    {"rt_sigsuspend", kWoken, Nothing, Suspend, Interrupt},
    {"rt_sigtimedwait", kEither, Nothing, WaitForSignal, SendBlockedSignal},
    {"wait4", kWoken, EmptyPipe, Wait4, WriteByte},
    {"waitid", kWoken, EmptyPipe, Waitid, WriteByte},
    {"FUTEX_WAIT", kEither, EmptyPipe, FutexWait, WriteByte},
    {"FUTEX_WAIT_BITSET", kEither, EmptyPipe, FutexWaitBitset, WriteByte},
    {"FUTEX_LOCK_PI", kEither, EmptyPipe, FutexLock, WriteByte},
    {"FUTEX_LOCK_PI2", kEither, EmptyPipe, FutexLock2, WriteByte},
    {"F_SETLKW", kWoken, HoldRecordLock, RecordLock, ClosePeer},
    {"F_OFD_SETLKW", kWoken, HoldRecordLock, OpenFileLock, ClosePeer},
    {"flock", kWoken, HoldFileLock, FileLock, ClosePeer},
    {"semop", kWoken, EmptySemaphore, Semop, RaiseSemaphore},
    {"semtimedop", kEither, EmptySemaphore, Semtimedop, RaiseSemaphore},
    {"msgrcv", kWoken, EmptyQueue, Msgrcv, TurnQueue},
    {"msgsnd", kWoken, FullQueue, Msgsnd, TurnQueue},
    {"mq_timedreceive", kEither, EmptyMq, MqReceive, FillMq},
    {"mq_timedsend", kEither, FullMq, MqSend, DrainMq},
};

int main(int argc, char** argv) {
  CHECK(argc > 1);
  return PlayScenarios(kScenarios, COUNT_OF(kScenarios), argv);
}

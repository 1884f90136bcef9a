// The steps that the chaos program draws from. Each checks itself, cleans up, and returns a number
// that depends only on its dice. A fork in another thread may inherit a step's descriptors, so none
// waits for the end of a stream.
#pragma once

#include <setjmp.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timerfd.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/signals.h"
#include "tests/programs/support/threads.h"

typedef uint64_t Dice;

// SplitMix64.
static inline uint64_t Roll(Dice* dice) {
  uint64_t value = *dice += 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

static inline int Between(Dice* dice, int low, int high) {
  return low + (int)(Roll(dice) % (high - low + 1));
}

struct Text {
  char text[32];
};

static inline struct Text Name(const char* prefix, uint64_t number) {
  struct Text name = {{0}};
  CHECK(snprintf(name.text, sizeof name.text, "%s%lx", prefix, number) > 0);
  return name;
}

static inline void Close(int fd) { CHECK(close(fd) == 0); }

// Bytes that the reader can predict.
struct Transfer {
  int fd;
  int size;
  Dice dice;
};

enum { kLargestTransfer = 6 * kPageSize };

static inline void* Produce(void* argument) {
  struct Transfer transfer = *(struct Transfer*)argument;
  char bytes[kLargestTransfer];
  for (int i = 0; i < transfer.size; ++i) bytes[i] = (char)Roll(&transfer.dice);
  for (long done = 0, count = 0; done < transfer.size; done += count) {
    count = DESPITE_SIGNALS(write(transfer.fd, bytes + done, transfer.size - done));
    CHECK(count > 0);
  }
  return NULL;
}

static inline uint64_t Consume(int fd, struct Transfer transfer) {
  char bytes[kPageSize];
  for (long done = 0, count = 0; done < transfer.size; done += count) {
    count = DESPITE_SIGNALS(read(fd, bytes, sizeof bytes));
    CHECK(count > 0 && done + count <= transfer.size);
    for (long i = 0; i < count; ++i) CHECK(bytes[i] == (char)Roll(&transfer.dice));
  }
  CHECK(fcntl(fd, F_SETFL, O_NONBLOCK) == 0);
  CHECK(read(fd, bytes, 1) <= 0);
  return Roll(&transfer.dice);
}

// Most of these calls fail if they are made twice.
static inline uint64_t UseFile(Dice* dice) {
  const struct Text first = Name("file-", Roll(dice));
  const struct Text second = Name("file-", Roll(dice));
  struct Transfer transfer = {open(first.text, O_WRONLY | O_CREAT | O_EXCL, 0600), 0, Roll(dice)};
  transfer.size = Between(dice, 1, kLargestTransfer);
  Produce(&transfer);
  Close(transfer.fd);
  CHECK(rename(first.text, second.text) == 0);
  CHECK(mkdir(first.text, 0700) == 0);
  const int fd = open(second.text, O_RDONLY);
  CHECK(unlink(second.text) == 0);
  const uint64_t result = Consume(fd, transfer);
  Close(fd);
  CHECK(rmdir(first.text) == 0);
  return result;
}

// The buffers are small, so both sides block.
static inline uint64_t UseStream(Dice* dice) {
  const int room = kPageSize;
  int ends[2];
  if (Between(dice, 0, 1)) {
    CHECK(pipe2(ends, O_CLOEXEC) == 0);
    CHECK(fcntl(ends[1], F_SETPIPE_SZ, room) == room);
  } else {
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &room, sizeof room) == 0);
  }
  struct Transfer transfer = {ends[1], 0, Roll(dice)};
  transfer.size = Between(dice, 1, kLargestTransfer);
  const pthread_t producer = Start(Produce, &transfer);
  const uint64_t result = Consume(ends[0], transfer);
  Join(producer);
  Close(ends[0]);
  Close(ends[1]);
  return result;
}

static inline uint64_t PassDescriptor(Dice* dice) {
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends) == 0);
  const int start = Between(dice, 1, 1000);
  const int counter = eventfd(start, 0);
  uint64_t amount = Between(dice, 1, 1000);
  struct iovec data = {&amount, sizeof amount};
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
  struct msghdr message = {
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  struct cmsghdr* header = CMSG_FIRSTHDR(&message);
  *header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  memcpy(CMSG_DATA(header), &counter, sizeof counter);
  CHECK(sendmsg(ends[0], &message, 0) == sizeof amount);
  CHECK(recvmsg(ends[1], &message, 0) == sizeof amount);
  CHECK_FAILS(recv(ends[1], &amount, sizeof amount, 0), EAGAIN);

  int copy = -1;
  memcpy(&copy, CMSG_DATA(header), sizeof copy);
  eventfd_t sum = 0;
  CHECK(eventfd_write(copy, amount) == 0);
  CHECK(eventfd_read(counter, &sum) == 0 && sum == start + amount);
  Close(copy);
  Close(counter);
  Close(ends[0]);
  Close(ends[1]);
  return sum;
}

static inline uint64_t* Map(size_t size, int flags, int fd) {
  uint64_t* words = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
  CHECK(words != MAP_FAILED);
  return words;
}

static __thread sigjmp_buf after_fault;

HANDLER(OnFault) { siglongjmp(after_fault, 1); }

static inline void FaultAt(volatile uint64_t* word) {
  if (sigsetjmp(after_fault, 1) != 0) return;
  *word = 0;
  CHECK(false);
}

static inline uint64_t UseMemory(Dice* dice) {
  const size_t size = (size_t)Between(dice, 1, 8) * kPageSize;
  uint64_t* words = Map(size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  const uint64_t value = words[0] = Roll(dice);
  words = mremap(words, size, 2 * size, MREMAP_MAYMOVE);
  CHECK(words != MAP_FAILED);
  CHECK(mprotect(words, kPageSize, PROT_READ) == 0);
  FaultAt(words);
  CHECK(words[0] == value);
  CHECK(munmap(words, 2 * size) == 0);
  return value;
}

static inline uint64_t MapFile(Dice* dice) {
  const struct Text name = Name("mapped-", Roll(dice));
  const int fd = open(name.text, O_RDWR | O_CREAT | O_EXCL, 0600);
  CHECK(ftruncate(fd, kPageSize) == 0);
  volatile uint64_t* words = Map(kPageSize, MAP_SHARED, fd);
  uint64_t value = Roll(dice);
  CHECK(pwrite(fd, &value, sizeof value, 0) == sizeof value);
  const uint64_t next = words[1] = value + 1;
  CHECK(words[0] == value);
  CHECK(pread(fd, &value, sizeof value, sizeof value) == sizeof value && value == next);
  CHECK(munmap((void*)words, kPageSize) == 0);
  Close(fd);
  CHECK(unlink(name.text) == 0);
  return value;
}

static inline struct itimerspec Shortly(Dice* dice) {
  return (struct itimerspec){.it_value.tv_nsec = Between(dice, 1, 500000)};
}

static inline uint64_t PollTimer(Dice* dice) {
  const int timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
  const int set = epoll_create1(0);
  struct epoll_event event = {.events = EPOLLIN, .data.ptr = dice};
  CHECK(epoll_ctl(set, EPOLL_CTL_ADD, timer, &event) == 0);
  const struct itimerspec when = Shortly(dice);
  CHECK(timerfd_settime(timer, 0, &when, NULL) == 0);
  CHECK(DESPITE_SIGNALS(epoll_wait(set, &event, 1, -1)) == 1 && event.data.ptr == dice);
  uint64_t expirations = 0;
  CHECK(read(timer, &expirations, sizeof expirations) == sizeof expirations && expirations == 1);
  Close(set);
  Close(timer);
  return expirations;
}

// Every thread blocks the first, and handles the second.
#define AWAITED_SIGNAL SIGRTMIN
#define HANDLED_SIGNAL (SIGRTMIN + 1)

static inline int TakeSignal(void) {
  const sigset_t set = Only(AWAITED_SIGNAL);
  siginfo_t info;
  CHECK(DESPITE_SIGNALS(sigwaitinfo(&set, &info)) == AWAITED_SIGNAL);
  return info.si_value.sival_int;
}

static inline union sigval SignalValue(int number) {
  union sigval value = {.sival_ptr = NULL};
  value.sival_int = number;
  return value;
}

static inline uint64_t AwaitTimerSignal(Dice* dice) {
  const int value = Between(dice, 1, 1000);
  struct sigevent event;
  memset(&event, 0, sizeof event);
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = AWAITED_SIGNAL;
  event.sigev_value = SignalValue(value);
  event._sigev_un._tid = ThreadId();
  timer_t timer;
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  const struct itimerspec when = Shortly(dice);
  CHECK(timer_settime(timer, 0, &when, NULL) == 0);
  CHECK(TakeSignal() == value);
  CHECK(timer_delete(timer) == 0);
  CHECK(!IsPending(AWAITED_SIGNAL));
  return value;
}

static __thread volatile uint64_t signals_seen;

HANDLER(OnSignal) { signals_seen = signals_seen * 31 + info->si_value.sival_int; }

static inline uint64_t SignalSelf(Dice* dice) {
  uint64_t expected = signals_seen = 0;
  if (Between(dice, 0, 1)) ChangeMask(SIG_BLOCK, HANDLED_SIGNAL);
  for (int left = Between(dice, 1, 4); left > 0; --left) {
    const int value = Between(dice, 1, 1000);
    CHECK(pthread_sigqueue(pthread_self(), HANDLED_SIGNAL, SignalValue(value)) == 0);
    expected = expected * 31 + value;
  }
  ChangeMask(SIG_UNBLOCK, HANDLED_SIGNAL);
  CHECK(signals_seen == expected);
  return expected;
}

struct Contest {
  pthread_mutex_t mutex;
  int rounds;
  volatile long count;
};

static inline void* Contend(void* argument) {
  struct Contest* contest = argument;
  for (int round = 0; round < contest->rounds; ++round) {
    Lock(&contest->mutex);
    IncrementSlowly(&contest->count);
    Unlock(&contest->mutex);
  }
  return NULL;
}

static inline uint64_t ContendWithThread(Dice* dice) {
  struct Contest contest = {PTHREAD_MUTEX_INITIALIZER, Between(dice, 1, 4), 0};
  const pthread_t rival = Start(Contend, &contest);
  Contend(&contest);
  Join(rival);
  CHECK(contest.count == 2L * contest.rounds);
  return contest.count;
}

static inline uint64_t ShareWithChild(Dice* dice) {
  uint64_t* count = Map(kPageSize, MAP_SHARED | MAP_ANONYMOUS, -1);
  const uint64_t rounds = Between(dice, 1, 4);
  const pid_t child = Fork();
  for (uint64_t round = 0; round < rounds; ++round) {
    __atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
    sched_yield();
  }
  if (child == 0) _exit(0);
  ExpectExit(child, 0);
  CHECK(*count == 2 * rounds);
  CHECK(munmap(count, kPageSize) == 0);
  return rounds;
}

// The child exits with the value that it is sent, or is killed.
static inline uint64_t SignalChild(Dice* dice) {
  const int value = Between(dice, 1, 100);
  const pid_t child = Fork();
  if (child == 0) _exit(TakeSignal());
  if (value % 2 == 0) {
    CHECK(sigqueue(child, AWAITED_SIGNAL, SignalValue(value)) == 0);
    ExpectExit(child, value);
  } else {
    const int signal = Between(dice, 0, 1) ? SIGTERM : SIGKILL;
    CHECK(kill(child, signal) == 0);
    ExpectDeath(child, signal);
  }
  return value;
}

static inline uint64_t SpawnChild(Dice* dice) {
  const int status = Between(dice, 2, 100);
  struct Text word = Name("", status);
  char* const arguments[] = {program_invocation_name, "exit", word.text, NULL};
  pid_t child = 0;
  CHECK(posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ) == 0);
  ExpectExit(child, status);
  return status;
}

// Each program does this first.
static inline void PrepareSteps(void) {
  Handle(SIGSEGV, OnFault, 0);
  Handle(HANDLED_SIGNAL, OnSignal, 0);
  ChangeMask(SIG_BLOCK, AWAITED_SIGNAL);
}

static inline uint64_t TakeStep(Dice* dice) {
  typedef uint64_t Step(Dice*);
  static Step* const kLight[] = {UseFile,          UseStream,  PassDescriptor,
                                 UseMemory,        MapFile,    PollTimer,
                                 AwaitTimerSignal, SignalSelf, ContendWithThread};
  static Step* const kHeavy[] = {ShareWithChild, SignalChild, SignalChild, SpawnChild};
  if (Between(dice, 0, 11) == 0) return kHeavy[Roll(dice) % COUNT_OF(kHeavy)](dice);
  return kLight[Roll(dice) % COUNT_OF(kLight)](dice);
}

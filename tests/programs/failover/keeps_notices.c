// Asks the kernel for notice of some event, and says which notices come after a promotion.
#include <mqueue.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/promotion.h"

static void Control(int set, int operation, int fd, uint32_t events, uint64_t tag) {
  struct epoll_event event = {.events = events, .data.u64 = tag};
  CHECK(epoll_ctl(set, operation, fd, &event) == 0);
}

static int NewSetWith(int fd, uint32_t events, uint64_t tag) {
  const int set = epoll_create1(0);
  Control(set, EPOLL_CTL_ADD, fd, events, tag);
  return set;
}

// The tags of a set are single bits.
static void SayEvents(int set, const char* when) {
  struct epoll_event events[4];
  const int count = epoll_wait(set, events, COUNT_OF(events), 0);
  unsigned long tags = 0;
  for (int i = 0; i < count; ++i) tags |= events[i].data.u64;
  Say("%s: %d events with the tags %lu", when, count, tags);
}

static void OneShotEntry(void) {
  const struct Pipe spent = MakePipe(0);
  const struct Pipe armed = MakePipe(0);
  const int set = NewSetWith(spent.reader, EPOLLIN | EPOLLONESHOT, 1);
  Control(set, EPOLL_CTL_ADD, armed.reader, EPOLLIN | EPOLLONESHOT, 2);
  SendByte(spent.writer);
  SayEvents(set, "at first");
  AwaitPromotion();
  SayEvents(set, "when spent");
  // An entry that merely asks for no events would still report this.
  CHECK(close(spent.writer) == 0);
  SayEvents(set, "after a hang-up");
  SendByte(armed.writer);
  SayEvents(set, "when the other fires");
  SayEvents(set, "when both are spent");
  Control(set, EPOLL_CTL_MOD, spent.reader, EPOLLIN | EPOLLONESHOT, 4);
  SayEvents(set, "when armed again");
  CHECK(close(set) == 0 && close(spent.reader) == 0);
  ClosePipe(armed);
}

static void EdgeTriggeredEntry(void) {
  const struct Pipe reported = MakePipe(0);
  const struct Pipe unreported = MakePipe(0);
  const int set = NewSetWith(reported.reader, EPOLLIN | EPOLLET, 1);
  Control(set, EPOLL_CTL_ADD, unreported.reader, EPOLLIN | EPOLLET, 2);
  SendByte(reported.writer);
  SayEvents(set, "at first");
  SendByte(unreported.writer);
  AwaitPromotion();
  SayEvents(set, "with one edge left");
  SayEvents(set, "with none left");
  SendByte(reported.writer);
  SayEvents(set, "after a new edge");
  CHECK(close(set) == 0);
  ClosePipe(reported);
  ClosePipe(unreported);
}

static void SharedSet(void) {
  const struct Pipe early = MakePipe(0);
  const struct Pipe late = MakePipe(0);
  const int set = NewSetWith(early.reader, EPOLLIN, 1);
  SendByte(early.writer);
  SendByte(late.writer);
  const pid_t child = Fork();
  if (child == 0) {
    AwaitPromotion();
    SayEvents(set, "in the child");
    Control(set, EPOLL_CTL_DEL, early.reader, 0, 0);
    Control(set, EPOLL_CTL_ADD, late.reader, EPOLLIN, 2);
    _exit(0);
  }
  ExpectExit(child, 0);
  SayEvents(set, "in the parent, after the child's changes");
  CHECK(close(set) == 0);
  ClosePipe(early);
  ClosePipe(late);
}

// The kernel ties such an entry to the process that added it.
static void SignalfdEntry(void) {
  const sigset_t wanted = Only(SIGUSR1);
  ChangeMask(SIG_BLOCK, SIGUSR1);
  const int fd = signalfd(-1, &wanted, SFD_NONBLOCK);
  const int set = NewSetWith(fd, EPOLLIN, 1);
  AwaitPromotion();
  SayEvents(set, "without a signal");
  CHECK(kill(getpid(), SIGUSR1) == 0);
  SayEvents(set, "with a signal");
  struct signalfd_siginfo info;
  CHECK(read(fd, &info, sizeof info) == sizeof info);
  Say("it came from itself: %s", YesOrNo(info.ssi_pid == (uint32_t)getpid()));
  SayEvents(set, "once it is taken");
  CHECK(close(set) == 0 && close(fd) == 0);
}

// These signals are sent within the call that causes them, so nothing has to wait for them.
static siginfo_t SayIfSignalled(const char* when) {
  const bool pending = IsPending(SIGRTMIN);
  Say("a signal %s: %s", when, YesOrNo(pending));
  return pending ? TakeSignal(SIGRTMIN) : (siginfo_t){0};
}

static void CreateBelow(int folder, const char* when) {
  CHECK(mkdirat(folder, "new", 0755) == 0 && unlinkat(folder, "new", AT_REMOVEDIR) == 0);
  const siginfo_t info = SayIfSignalled(when);
  if (info.si_signo != 0) Say("it names the folder: %s", YesOrNo(info.si_fd == folder));
}

static void WatchFolder(int flags, bool create_before) {
  ChangeMask(SIG_BLOCK, SIGRTMIN);
  const int folder = open(".", O_RDONLY | O_DIRECTORY);
  CHECK(fcntl(folder, F_SETSIG, SIGRTMIN) == 0 && fcntl(folder, F_NOTIFY, DN_CREATE | flags) == 0);
  if (create_before) CreateBelow(folder, "before the promotion");
  AwaitPromotion();
  CreateBelow(folder, "for the first change");
  CreateBelow(folder, "for the second change");
  CHECK(close(folder) == 0);
  CreateBelow(AT_FDCWD, "after closing");
}

static void FolderMultishot(void) { WatchFolder((int)DN_MULTISHOT, true); }
static void FolderOnce(void) { WatchFolder(0, false); }
static void FolderSpent(void) { WatchFolder(0, true); }

static void PassMessage(mqd_t queue, const char* when) {
  char byte = 'x';
  CHECK(mq_send(queue, &byte, 1, 0) == 0 && mq_receive(queue, &byte, 1, NULL) == 1);
  const siginfo_t info = SayIfSignalled(when);
  if (info.si_signo == 0) return;
  Say("its value is %d, and it came from itself: %s", info.si_value.sival_int,
      YesOrNo(info.si_pid == getpid()));
}

static void WatchQueue(bool send_before) {
  char name[32];
  CHECK(snprintf(name, sizeof name, "/mvx-test-%d", getpid()) > 0);
  struct mq_attr small = {.mq_maxmsg = 1, .mq_msgsize = 1};
  const mqd_t queue = mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, &small);
  CHECK(queue >= 0 && mq_unlink(name) == 0);
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
  event.sigev_value.sival_int = 42 + round_number;
  ChangeMask(SIG_BLOCK, SIGRTMIN);
  CHECK(mq_notify(queue, &event) == 0);
  if (send_before) PassMessage(queue, "before the promotion");
  AwaitPromotion();
  PassMessage(queue, "for the first message");
  PassMessage(queue, "for the second message");
  Say("it can ask again: %s", YesOrNo(mq_notify(queue, &event) == 0));
  PassMessage(queue, "after asking again");
  CHECK(mq_close(queue) == 0);
}

static void QueueOnce(void) { WatchQueue(false); }
static void QueueSpent(void) { WatchQueue(true); }

static const struct Kind kKinds[] = {
    {"epoll-one-shot", OneShotEntry},      {"epoll-edge", EdgeTriggeredEntry},
    {"epoll-shared", SharedSet},           {"epoll-signalfd", SignalfdEntry},
    {"folder-multishot", FolderMultishot}, {"folder-once", FolderOnce},
    {"folder-spent", FolderSpent},         {"queue-once", QueueOnce},
    {"queue-spent", QueueSpent},
};

int main(int argc, char** argv) { return PLAY_ROUNDS(kKinds, argc, argv); }

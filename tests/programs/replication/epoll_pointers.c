// Each variant gets its own pointers back from epoll.
#include <stdlib.h>
#include <sys/epoll.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"

enum { kWatched = 5 };

static int set;
static struct Pipe pipes[kWatched];
static int* owners[kWatched];

static void Watch(int operation, int index) {
  int* previous = owners[index];
  owners[index] = malloc(sizeof(int));
  CHECK(owners[index] != NULL);
  free(previous);
  *owners[index] = index;
  struct epoll_event event = {.events = EPOLLIN, .data.ptr = owners[index]};
  CHECK(epoll_ctl(set, operation, pipes[index].reader, &event) == 0);
}

static void ExpectAllReady(void) {
  for (int i = 0; i < kWatched; ++i) SendByte(pipes[i].writer);
  struct epoll_event events[2 * kWatched];
  CHECK(epoll_wait(set, events, COUNT_OF(events), -1) == kWatched);
  for (int i = 0; i < kWatched; ++i) {
    const int* owner = events[i].data.ptr;
    CHECK(owners[*owner] == owner);
    AwaitByte(pipes[*owner].reader);
  }
}

static void FailedChange(void) {
  struct epoll_event event = {.events = EPOLLIN, .data.ptr = &event};
  CHECK_FAILS(epoll_ctl(set, EPOLL_CTL_ADD, pipes[0].reader, &event), EEXIST);
}

static void SecondSet(void) {
  const int other = epoll_create1(0);
  struct epoll_event event = {.events = EPOLLIN, .data.ptr = &set};
  CHECK(epoll_ctl(other, EPOLL_CTL_ADD, pipes[0].reader, &event) == 0);
  SendByte(pipes[0].writer);
  CHECK(epoll_wait(other, &event, 1, -1) == 1 && event.data.ptr == &set);
  AwaitByte(pipes[0].reader);
}

static void ReuseNumber(void) {
  CHECK(close(pipes[0].reader) == 0 && close(pipes[0].writer) == 0);
  pipes[0] = MakePipe(0);
  Watch(EPOLL_CTL_ADD, 0);
}

static void Modify(void) { Watch(EPOLL_CTL_MOD, 1); }
static void Duplicate(void) { CHECK((set = dup(set)) >= 0); }
static void Inherit(void) { ExpectExit(Spawn(ExpectAllReady), 0); }

static void ExpectRightAfter(const char* what, void (*change)(void)) {
  change();
  ExpectAllReady();
  Say("right after %s", what);
}

int main(void) {
  set = epoll_create1(0);
  for (int i = 0; i < kWatched; ++i) {
    pipes[i] = MakePipe(0);
    Watch(EPOLL_CTL_ADD, i);
  }
  ExpectAllReady();
  ExpectRightAfter("a change", Modify);
  ExpectRightAfter("a failed change", FailedChange);
  ExpectRightAfter("use in a second set", SecondSet);
  ExpectRightAfter("reuse of a descriptor", ReuseNumber);
  ExpectRightAfter("dup of the set", Duplicate);
  ExpectRightAfter("fork", Inherit);
  return 0;
}

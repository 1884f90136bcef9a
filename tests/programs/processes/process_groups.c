// Groups and sessions have the leader's ids, and a signal to a group reaches each member.
#include <signal.h>

#include "tests/programs/support/children.h"

static void Block(void) { pause(); }

static void StartSession(void) {
  CHECK(setsid() == getpid());
  CHECK(getsid(0) == getpid() && getpgrp() == getpid());
  CHECK_FAILS(setsid(), EPERM);
}

int main(void) {
  pid_t members[3];
  for (size_t i = 0; i < COUNT_OF(members); ++i) {
    members[i] = Spawn(Block);
    CHECK(setpgid(members[i], members[0]) == 0 && getpgid(members[i]) == members[0]);
  }
  CHECK(kill(-members[0], SIGTERM) == 0);
  for (size_t i = 0; i < COUNT_OF(members); ++i) ExpectDeath(members[i], SIGTERM);
  Say("the whole group ended");

  ExpectExit(Spawn(StartSession), 0);
  Say("a child started a session");
  return 0;
}

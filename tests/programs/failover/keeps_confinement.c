// Confines itself in the first round, and says after each promotion whether it still is confined.
#include <linux/landlock.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "tests/programs/support/promotion.h"

// An ordinary user gets the privilege for the others from a user namespace.
static void Unshare(int flags) {
  if (unshare(flags | (geteuid() == 0 ? 0 : CLONE_NEWUSER)) != 0) Skip("it cannot make namespaces");
}

// The links in /proc of a process that is not dumpable cannot be read from outside.
static void EnterNamespace(long dumpable) {
  if (round_number == 0) {
    Unshare(CLONE_NEWUTS);
    CHECK(sethostname("inside", 6) == 0 && prctl(PR_SET_DUMPABLE, dumpable) == 0);
  }
  AwaitPromotion();
  char name[256];
  CHECK(gethostname(name, sizeof name) == 0);
  Say("it is inside: %s", YesOrNo(strcmp(name, "inside") == 0));
}

static void Namespace(void) { EnterNamespace(1); }
static void HiddenNamespace(void) { EnterNamespace(0); }

static void Root(void) {
  if (round_number == 0) {
    CHECK(mkdir("jail", 0755) == 0 && mkdir("jail/cell", 0755) == 0);
    Unshare(0);
    CHECK(chroot("jail") == 0 && chdir("/") == 0);
  }
  AwaitPromotion();
  Say("it sees its own root: %s", YesOrNo(access("/cell", F_OK) == 0));
  Say("it sees the machine's: %s", YesOrNo(access("/etc", F_OK) == 0));
}

static bool CanRead(const char* path) {
  const int fd = open(path, O_RDONLY);
  return fd >= 0 && close(fd) == 0;
}

static void AllowReadingOnly(const char* path) {
  const struct landlock_ruleset_attr handled = {.handled_access_fs = LANDLOCK_ACCESS_FS_READ_FILE};
  const int rules = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
  if (rules < 0) Skip("it cannot use Landlock");
  const struct landlock_path_beneath_attr rule = {LANDLOCK_ACCESS_FS_READ_FILE, open(path, O_PATH)};
  CHECK(syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0);
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
  CHECK(syscall(SYS_landlock_restrict_self, rules, 0) == 0);
  CHECK(close(rule.parent_fd) == 0 && close(rules) == 0);
}

static void Landlock(void) {
  if (round_number == 0) {
    CHECK(close(CreateFile("allowed", 0644, "")) == 0 &&
          close(CreateFile("denied", 0644, "")) == 0);
    AllowReadingOnly("allowed");
  }
  AwaitPromotion();
  Say("it can read the allowed file: %s", YesOrNo(CanRead("allowed")));
  Say("it can read the other: %s", YesOrNo(CanRead("denied")));
}

static const struct Kind kKinds[] = {
    {"namespace", Namespace},
    {"hidden-namespace", HiddenNamespace},
    {"chroot", Root},
    {"landlock", Landlock},
};

int main(int argc, char** argv) { return PLAY_ROUNDS(kKinds, argc, argv); }

// Confines itself in the first round, and says after each promotion whether it still is confined.
#include <linux/landlock.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/programs/support/promotion.h"

enum { kNobody = 65534 };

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

// All that is needed to get there is given up afterwards, and there is no /proc inside.
static void Jail(void) {
  static int locked;
  if (round_number == 0) {
    const struct flock lock = {.l_type = F_RDLCK};
    const struct rlimit none = {0, 0};
    const bool is_root = geteuid() == 0;
    CHECK(mkdir("jail", 0755) == 0 && mkdir("jail/cell", 0755) == 0);
    CHECK(close(CreateFile("locked", 0644, "")) == 0);
    CHECK((locked = open("locked", O_RDONLY)) >= 0 && fcntl(locked, F_SETLK, &lock) == 0);
    Unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC);
    CHECK(chdir("jail") == 0 && chroot(".") == 0 && chdir("cell") == 0);
    CHECK(setrlimit(RLIMIT_NPROC, &none) == 0);
    if (is_root) CHECK(setgid(kNobody) == 0 && setuid(kNobody) == 0);
  }
  AwaitPromotion();
  char folder[64];
  struct flock other = {.l_type = F_WRLCK};
  struct rlimit limit;
  CHECK(getcwd(folder, sizeof folder) != NULL && getrlimit(RLIMIT_NPROC, &limit) == 0);
  CHECK(fcntl(locked, F_OFD_GETLK, &other) == 0);
  Say("it is in %s, and sees the machine's root: %s", folder, YesOrNo(access("/etc", F_OK) == 0));
  Say("it has its lock: %s", YesOrNo(other.l_type == F_RDLCK));
  Say("it may have %lu processes", (unsigned long)limit.rlim_max);
}

static void ChildInNamespace(void) {
  const long flags = CLONE_NEWUTS | (geteuid() == 0 ? 0 : CLONE_NEWUSER) | SIGCHLD;
  const long child = syscall(SYS_clone, flags, 0L, 0L, 0L, 0L);
  if (child < 0) Skip("it cannot make namespaces");
  if (child == 0) {
    CHECK(sethostname("inside", 6) == 0);
    AwaitPromotion();
    char name[256];
    _exit(gethostname(name, sizeof name) == 0 && strcmp(name, "inside") == 0 ? 0 : 1);
  }
  int status = -1;
  CHECK(wait(&status) == child);
  Say("it was inside: %s", YesOrNo(status == 0));
}

static void PidNamespace(void) {
  if (round_number == 0) Unshare(CLONE_NEWPID);
  AwaitPromotion();
}

static void Pidfd(void) {
  const pid_t child = fork();
  while (child == 0) pause();
  const int pidfd = (int)syscall(SYS_pidfd_open, child, 0);
  const int epoll = epoll_create1(0);
  struct epoll_event event = {.events = EPOLLIN, .data.ptr = &event};
  CHECK(pidfd >= 0 && epoll_ctl(epoll, EPOLL_CTL_ADD, pidfd, &event) == 0);
  AwaitPromotion();
  Say("it has ended: %s", YesOrNo(epoll_wait(epoll, &event, 1, 0) != 0));
  CHECK(syscall(SYS_pidfd_send_signal, pidfd, SIGTERM, NULL, 0) == 0);
  CHECK(epoll_wait(epoll, &event, 1, -1) == 1 && event.data.ptr == &event);
  siginfo_t info;
  CHECK(waitid(P_PIDFD, pidfd, &info, WEXITED) == 0 && close(pidfd) == 0 && close(epoll) == 0);
  Say("it was the child: %s, by signal %d", YesOrNo(info.si_pid == child), info.si_status);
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
    {"jail", Jail},
    {"child-in-namespace", ChildInNamespace},
    {"pid-namespace", PidNamespace},
    {"pidfd", Pidfd},
    {"landlock", Landlock},
};

int main(int argc, char** argv) { return PLAY_ROUNDS(kKinds, argc, argv); }

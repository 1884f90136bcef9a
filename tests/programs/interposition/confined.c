// Forking and rewriting go on after the program gives up what its arguments name.
#include <grp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/sites.h"

enum { kNobody = 65534 };

// From Linux 6.3, and so missing from older headers.
enum { kSetMdwe = 65, kRefuseExecGain = 1 };

static void ChangeUser(void) {
  if (getuid() != 0) {
    CHECK_FAILS(setuid(0), EPERM);
    CHECK(setuid(getuid()) == 0);
    return;
  }
  CHECK(setgroups(0, NULL) == 0 && setgid(kNobody) == 0 && setuid(kNobody) == 0);
  CHECK(geteuid() == kNobody);
  CHECK_FAILS(open("for-root", O_WRONLY | O_CREAT, 0600), EACCES);
}

static void ChangeRoot(void) {
  CHECK(mkdir("jail", 0755) == 0);
  if (getuid() != 0) {
    CHECK_FAILS(chroot("jail"), EPERM);
    return;
  }
  CHECK(chroot("jail") == 0 && chdir("/") == 0);
  CHECK_FAILS(access("/proc", F_OK), ENOENT);
}

static void Limit(int resource, rlim_t value) {
  const struct rlimit limit = {value, value};
  CHECK(setrlimit(resource, &limit) == 0);
}

static void UseUpDescriptors(void) {
  Limit(RLIMIT_NOFILE, 8);
  for (int fd = 3; fd < 8; ++fd) CHECK(dup(STDOUT_FILENO) == fd);
  CHECK_FAILS(dup(STDOUT_FILENO), EMFILE);
}

static void GiveUp(const char* what) {
  if (strcmp(what, "user") == 0) {
    ChangeUser();
  } else if (strcmp(what, "root") == 0) {
    ChangeRoot();
  } else if (strcmp(what, "descriptors") == 0) {
    UseUpDescriptors();
  } else if (strcmp(what, "file-size") == 0) {
    Limit(RLIMIT_FSIZE, 0);
  } else {
    CHECK(strcmp(what, "writable-code") == 0);
    if (prctl(kSetMdwe, kRefuseExecGain, 0L, 0L, 0L) != 0) Skip("the kernel has no PR_SET_MDWE");
  }
}

static void Grandchild(void) { UseNewSites(); }

static void Child(void) {
  UseNewSites();
  ExpectExit(Spawn(Grandchild), 0);
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) GiveUp(argv[i]);
  for (int round = 0; round < kRounds; ++round) ExpectExit(Spawn(Child), 0);
  UseNewSites();
  Say("fork and new sites work");
  return 0;
}

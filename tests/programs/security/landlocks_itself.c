// Lets itself read and execute all but the working folder, and write only in a folder below that.
#include <fcntl.h>
#include <linux/landlock.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"

static void Allow(int ruleset, const char* path, uint64_t access) {
  const struct landlock_path_beneath_attr rule = {access, open(path, O_PATH)};
  CHECK(syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0);
  CHECK(close(rule.parent_fd) == 0);
}

static void TryToWrite(const char* path) {
  for (int round = 0; round < kRounds; ++round)
    Say("%s: %s", path, open(path, O_WRONLY | O_CREAT, 0600) >= 0 ? "opened" : strerror(errno));
}

static void RunScript(void) {
  execl("./script", "./script", NULL);
  Say("script: %s", strerror(errno));
}

int main(void) {
  if (syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) < 1)
    Skip("the kernel has no Landlock");
  CHECK(mkdir("inside", 0700) == 0 &&
        close(CreateFile("script", 0700, "#!/bin/sh\necho ran\n")) == 0);
  ExpectExit(Spawn(RunScript), 0);

  const uint64_t writing = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_MAKE_REG;
  const struct landlock_ruleset_attr handled = {writing | LANDLOCK_ACCESS_FS_EXECUTE};
  const int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
  Allow(ruleset, "inside", writing);
  Allow(ruleset, "/usr", LANDLOCK_ACCESS_FS_EXECUTE);
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(syscall(SYS_landlock_restrict_self, ruleset, 0) == 0 && close(ruleset) == 0);

  TryToWrite("inside/file");
  TryToWrite("outside");
  ExpectExit(Spawn(RunScript), 0);
  execl("/bin/sh", "sh", "-c", "exec 2>&1; echo > outside; echo > inside/other && echo written",
        NULL);
  return 1;
}

// Asks for a seccomp filter and for Landlock in each way, and prints the answers. The filter would
// change the result of the last call.
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "check.h"

static void Print(const char* what, long result) {
  dprintf(STDOUT_FILENO, "%s: %s (%d)\n", what, result < 0 ? "refused" : "done",
          result < 0 ? errno : 0);
}

int main(void) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_chdir, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {sizeof code / sizeof code[0], code};
  const struct landlock_ruleset_attr rules = {.handled_access_fs = LANDLOCK_ACCESS_FS_MAKE_DIR};
  const struct landlock_path_beneath_attr rule = {LANDLOCK_ACCESS_FS_MAKE_DIR, STDIN_FILENO};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  for (int round = 0; round < kRounds; ++round) {
    Print("seccomp", syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter));
    Print("seccomp on all threads",
          syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter));
    Print("prctl", prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
    Print("strict mode", prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
    dprintf(STDOUT_FILENO, "mode: %d\n", prctl(PR_GET_SECCOMP));
    Print("Landlock's version",
          syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION));
    const long ruleset = syscall(SYS_landlock_create_ruleset, &rules, sizeof rules, 0);
    Print("ruleset", ruleset);
    Print("rule", syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0));
    Print("restriction", syscall(SYS_landlock_restrict_self, ruleset, 0));
    Print("chdir", chdir("/"));
  }
}

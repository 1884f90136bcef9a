// Usage: filters_itself KIND
//
// Installs seccomp filters, makes calls that they forbid, and says what came of those.
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <ucontext.h>

#include "tests/programs/support/around_monitor.h"
#include "tests/programs/support/builds.h"
#include "tests/programs/support/children.h"
#include "tests/programs/support/filters.h"
#include "tests/programs/support/promotion.h"
#include "tests/programs/support/threads.h"

#define FAIL_WITH(error) (SECCOMP_RET_ERRNO | (error))

static char* self;

static void Show(const char* what, long result) {
  Say("%s: %s", what, result >= 0 ? "succeeds" : strerror(errno));
}

static void TrySocket(void) {
  for (int round = 0; round < kRounds; ++round) Show("socket", socket(AF_UNIX, SOCK_STREAM, 0));
}

// Among these are calls that the monitor answers, changes or makes for itself too.
static void Errors(void) {
  INSTALL(0, LOAD(nr), ON(socket, FAIL_WITH(EACCES)), ON(getppid, FAIL_WITH(0)),
          ON(mmap, FAIL_WITH(ENOMEM)), ON(rt_sigaction, FAIL_WITH(EPERM)),
          ON(close, FAIL_WITH(EIO)), ON(gettid, FAIL_WITH(0xffff)), ON(clone, FAIL_WITH(EAGAIN)),
          ON(clock_gettime, FAIL_WITH(EPERM)), ON(uname, SECCOMP_RET_TRACE),
          ON(getuid, SECCOMP_RET_LOG), RETURN(SECCOMP_RET_ALLOW));
  TrySocket();
  for (int round = 0; round < kRounds; ++round) {
    Say("getppid: %d", getppid());
    Show("mmap", (long)mmap(NULL, kPageSize, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    Show("signal", (long)signal(SIGUSR1, SIG_IGN));
    Show("close", close(STDOUT_FILENO));
    Say("gettid: %d", syscall(SYS_gettid) == -1 ? errno : 0);
    Show("fork", fork());
    Show("uname", syscall(SYS_uname, NULL));
    Show("getuid", syscall(SYS_getuid));
    struct timespec now;
    Show("the clock, by a call", syscall(SYS_clock_gettime, CLOCK_REALTIME_COARSE, &now));
    Show("the clock, by the vDSO", clock_gettime(CLOCK_REALTIME_COARSE, &now));
  }
  Say("mode: %d", prctl(PR_GET_SECCOMP));
}

HANDLER(OnTrap) {
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  Say("trap: code %d, data %d, call %d, rax %lld, at the call: %d, x86-64: %d", info->si_code,
      info->si_errno, info->si_syscall, registers[REG_RAX],
      (greg_t)info->si_call_addr == registers[REG_RIP], info->si_arch == AUDIT_ARCH_X86_64);
  registers[REG_RAX] = -EDOM;
}

static void Trap(void) {
  Handle(SIGSYS, OnTrap, 0);
  FORBID(socket, SECCOMP_RET_TRAP | 7, 0);
  TrySocket();
}

static void BlockedTrap(void) {
  ChangeMask(SIG_BLOCK, SIGSYS);
  Say("blocked");
  Trap();
}

static void Kill(void) {
  Handle(SIGSYS, OnTrap, 0);
  FORBID(socket, SECCOMP_RET_KILL_PROCESS, 0);
  Say("filtered");
  TrySocket();
}

static void KillForOwnCall(void) {
  FORBID(futex, SECCOMP_RET_KILL_THREAD, 0);
  Say("filtered");
  syscall(SYS_futex, NULL, 1, 1);
  Say("survived");
}

THREAD(DieAlone) {
  FORBID(socket, SECCOMP_RET_KILL_THREAD, 0);
  TrySocket();
  return NULL;
}

static void KillThread(void) {
  Join(Start(DieAlone, NULL));
  TrySocket();
}

static void Stacked(void) {
  FORBID(socket, FAIL_WITH(EACCES), 0);
  FORBID(socket, SECCOMP_RET_LOG, 0);
  TrySocket();
  FORBID(socket, FAIL_WITH(EROFS), 0);
  TrySocket();
}

static sem_t go;
static sem_t done;

THREAD(TryWhenTold) {
  if (argument != NULL) FORBID(uname, FAIL_WITH(EPERM), 0);
  Post(&done);
  Await(&go);
  TrySocket();
  return NULL;
}

static pthread_t StartWaiter(bool has_own_filter) {
  CHECK(sem_init(&go, 0, 0) == 0 && sem_init(&done, 0, 0) == 0);
  const pthread_t thread = Start(TryWhenTold, has_own_filter ? &go : NULL);
  Await(&done);
  return thread;
}

static void Threads(void) {
  struct sock_filter code[] = {LOAD(nr), ON(socket, FAIL_WITH(EACCES)), RETURN(SECCOMP_RET_ALLOW)};
  for (int round = 0; round < 3; ++round) {
    const pthread_t thread = StartWaiter(round == 0);
    const long result = TryFilter(code, COUNT_OF(code), round < 2 ? SECCOMP_FILTER_FLAG_TSYNC : 0);
    Say("seccomp: %s", result == 0 ? "succeeds" : result > 0 ? "names a thread" : strerror(errno));
    Post(&go);
    Join(thread);
  }
}

static void Strict(void) {
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
  for (int round = 0; round < kRounds; ++round) Say("strict");
  syscall(SYS_getpid);
  Say("survived");
}

static void StrictExit(void) {
  CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, NULL) == 0);
  Say("strict");
  syscall(SYS_exit, 0);
}

static void Exec(void) {
  FORBID(getppid, FAIL_WITH(EPERM), 0);
  FORBID(socket, FAIL_WITH(EACCES), 0);
  ExpectExit(Spawn(TrySocket), 0);
  execl(self, self, "try", NULL);
}

// The filter allows one spelling of a call, and little else.
static void AllowList(void) {
  const struct rlimit none = {0, 0};
  const int before = dup(STDIN_FILENO);
  CHECK(close(before) == 0 && setrlimit(RLIMIT_NPROC, &none) == 0);
  INSTALL(0, LOAD(nr), ON(write, SECCOMP_RET_ALLOW), ON(open, SECCOMP_RET_ALLOW),
          ON(brk, SECCOMP_RET_ALLOW), ON(exit_group, SECCOMP_RET_ALLOW),
          RETURN(SECCOMP_RET_KILL_PROCESS));
  for (int round = 0; round < kRounds; ++round) {
    Say("open: %ld", syscall(SYS_open, "/dev/null", O_RDONLY) - before);
    Show("sbrk", (long)sbrk(1 << 20));
  }
}

static void BadFilters(void) {
  struct sock_filter endless[] = {LOAD(nr)};
  Show("no return", TryFilter(endless, 1, 0));
  Show("empty", TryFilter(endless, 0, 0));
  Show("unreadable", TryFilter(NULL, 1, 0));
  Show("no program", syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL));
  Show("strict with flags", syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL));
  Show("available",
       syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &(uint32_t){SECCOMP_RET_LOG}));
  TrySocket();
}

// Each filter computes an errno from the arguments, with instructions drawn from a fixed seed.
static void Arithmetic(void) {
  static const uint16_t kOperations[] = {BPF_ADD, BPF_SUB, BPF_MUL, BPF_XOR,
                                         BPF_OR,  BPF_LSH, BPF_RSH};
  static const uint16_t kTests[] = {BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET};
  unsigned seed = 1;
  for (int filter = 0; filter < 20; ++filter) {
    struct sock_filter code[64] = {LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getpriority, 1, 0),
                                   RETURN(SECCOMP_RET_ALLOW), BPF_STMT(BPF_ST, 3)};
    size_t size = 4;
    for (; size < 56; ++size) {
      const uint16_t source = rand_r(&seed) % 2 != 0 ? BPF_X : BPF_K;
      const struct sock_filter choices[] = {
          BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 16 + 4 * (rand_r(&seed) % 4)),
          BPF_STMT(BPF_ALU | kOperations[rand_r(&seed) % 7] | source, rand_r(&seed) % 32),
          BPF_STMT(BPF_ALU | kOperations[rand_r(&seed) % 4] | source, rand_r(&seed)),
          BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, 1 + rand_r(&seed) % 5),
          BPF_STMT(BPF_ALU | BPF_NEG, 0),
          BPF_STMT(BPF_MISC | (source == BPF_X ? BPF_TAX : BPF_TXA), 0),
          BPF_STMT(source == BPF_X ? BPF_STX : BPF_ST, 3),
          BPF_STMT(BPF_LDX | BPF_MEM, 3),
          BPF_JUMP(BPF_JMP | kTests[rand_r(&seed) % 4] | source, rand_r(&seed), 1, 0)};
      code[size] = choices[rand_r(&seed) % COUNT_OF(choices)];
    }
    code[size++] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_ADD | BPF_X, 0);
    code[size++] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0xfff);
    code[size++] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_OR | BPF_K, FAIL_WITH(1));
    code[size++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_A, 0);
    CHECK(TryFilter(code, size, 0) == 0);
    for (int round = 0; round < kRounds; ++round) {
      const long first = (long)rand_r(&seed) << 20;
      CHECK(syscall(SYS_getpriority, first, (long)rand_r(&seed)) == -1);
      Say("%d", errno);
    }
  }
}

// The rest is for mvx only. In these the leader's code jumps into the monitor.
static void AroundMonitor(long number, const long arguments[6]) {
  FindInstructions();
  INSTALL(0, LOAD(nr), ON(socket, FAIL_WITH(EACCES)), ON(openat, FAIL_WITH(EACCES)),
          ON(execve, FAIL_WITH(EACCES)), ON(execveat, FAIL_WITH(EACCES)),
          ON(mmap, FAIL_WITH(EACCES)), ON(mprotect, FAIL_WITH(EACCES)),
          ON(sendmsg, FAIL_WITH(EACCES)), RETURN(SECCOMP_RET_ALLOW));
  Say("%s", strerror((int)-RawCall(number, arguments)));
}

static void RawSocket(void) { AroundMonitor(SYS_socket, (long[6]){AF_UNIX, SOCK_STREAM}); }
static void RawOpen(void) { AroundMonitor(SYS_openat, (long[6]){AT_FDCWD, (long)"/dev/null"}); }
static void RawSend(void) { AroundMonitor(SYS_sendmsg, (long[6]){STDOUT_FILENO}); }
static void RawExec(void) {
  AroundMonitor(SYS_execveat, (long[6]){open("/bin/true", O_PATH), (long)"", 0, 0, AT_EMPTY_PATH});
}
static void RawCode(void) {
  AroundMonitor(SYS_mmap, (long[6]){0, kPageSize, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1});
}
static void RawProtect(void) {
  AroundMonitor(SYS_mprotect,
                (long[6]){(long)&self & -kPageSize, kPageSize, PROT_READ | PROT_EXEC});
}

static void Listener(void) {
  struct sock_filter code[] = {LOAD(nr), ON(uname, SECCOMP_RET_USER_NOTIF),
                               RETURN(SECCOMP_RET_ALLOW)};
  TryFilter(code, COUNT_OF(code), SECCOMP_FILTER_FLAG_NEW_LISTENER);
  Say("went on");
}

static void BySite(void) {
  INSTALL(0, LOAD(instruction_pointer), LOAD(nr), ON(socket, FAIL_WITH(EACCES)),
          RETURN(SECCOMP_RET_ALLOW));
  TrySocket();
}

static void ExecWithoutOpen(void) {
  FORBID(openat, FAIL_WITH(EACCES), 0);
  execl("./static", "./static", NULL);
  Say("%s", strerror(errno));
}

// After each promotion, both threads' calls are judged, by the monitor and by the kernel.
static void Promoted(void) {
  char status[4096];
  for (int round = 0; round < kRounds; ++round) {
    const pthread_t thread = StartWaiter(false);
    FORBID(socket, FAIL_WITH(EACCES + round), SECCOMP_FILTER_FLAG_TSYNC);
    AwaitPromotion();
    TrySocket();
    ReadFile("/proc/thread-self/status", status, sizeof status);
    Say("filters in the kernel: %ld", NumberAfter(status, "Seccomp_filters:"));
    Post(&go);
    Join(thread);
  }
}

static void Unpromotable(void) {
  FORBID(kill, SECCOMP_RET_KILL_PROCESS, 0);
  AwaitPromotion();
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kKinds[] = {
      {"try", TrySocket},
      {"errors", Errors},
      {"trap", Trap},
      {"blocked-trap", BlockedTrap},
      {"kill", Kill},
      {"kill-for-own-call", KillForOwnCall},
      {"kill-thread", KillThread},
      {"stacked", Stacked},
      {"threads", Threads},
      {"strict", Strict},
      {"strict-exit", StrictExit},
      {"exec", Exec},
      {"allow-list", AllowList},
      {"bad-filters", BadFilters},
      {"arithmetic", Arithmetic},
      {"raw-socket", RawSocket},
      {"raw-open", RawOpen},
      {"raw-send", RawSend},
      {"raw-exec", RawExec},
      {"raw-code", RawCode},
      {"raw-protect", RawProtect},
      {"listener", Listener},
      {"by-site", BySite},
      {"exec-without-open", ExecWithoutOpen},
      {"promoted", Promoted},
      {"unpromotable", Unpromotable},
  };
  CHECK(argc == 2);
  self = argv[0];
  NAMED(kKinds, argv[1])->run();
  return 0;
}

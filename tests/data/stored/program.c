// The program in recording_v1.mvx. It has no libc, so that the recording stays small.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

// The child of a clone calls the function in r12 and exits.
__asm__(
    ".globl _start\n"
    "_start: call Main\n"
    "Restore: mov $15, %eax; syscall\n"
    "StartThread: push %r12; mov %r8, %r12; mov %rdx, %r10; mov $56, %eax; syscall\n"
    "  test %eax, %eax; jz 1f; pop %r12; ret\n"
    "1: call *%r12; xor %edi, %edi; mov $60, %eax; syscall\n"
    "Call: mov %rdi, %rax; mov %rsi, %rdi; mov %rdx, %rsi; mov %rcx, %rdx; mov %r8, %r10\n"
    "  mov %r9, %r8; xor %r9d, %r9d; syscall; ret\n");

void Restore(void);
long StartThread(long flags, char* stack, volatile int* id, long unused, void (*function)(void));
long Call(long number, long first, long second, long third, long fourth, long fifth);

static void Say(const char* text) {
  long size = 0;
  while (text[size] != '\0') ++size;
  Call(SYS_write, 1, (long)text, size, 0, 0);
}

static void Fork(void) {
  if (Call(SYS_fork, 0, 0, 0, 0, 0) == 0) {
    Say("child\n");
    Call(SYS_exit_group, 3, 0, 0, 0, 0);
  }
  int status = 0;
  Call(SYS_wait4, -1, (long)&status, 0, 0, 0);
  if (status == 3 << 8) Say("parent\n");
}

static void InThread(void) { Say("thread\n"); }

static void RunThread(void) {
  static _Alignas(16) char stack[16384];
  static volatile int id;
  StartThread(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
                  CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID,
              stack + sizeof stack, &id, 0, InThread);
  for (int seen; (seen = id) != 0;) Call(SYS_futex, (long)&id, FUTEX_WAIT, seen, 0, 0);
}

static void Handle(int signal) {
  if (signal == SIGUSR1) Say("handler\n");
}

static void RaiseSignal(void) {
  const long has_restorer = 0x04000000;
  const long action[] = {(long)Handle, has_restorer, (long)Restore, 0};
  Call(SYS_rt_sigaction, SIGUSR1, (long)action, 0, 8, 0);
  Call(SYS_kill, Call(SYS_getpid, 0, 0, 0, 0, 0), SIGUSR1, 0, 0, 0);
}

static void PrintFile(const char* path) {
  const long file = Call(SYS_open, (long)path, O_RDONLY, 0, 0, 0);
  Say((const char*)Call(SYS_mmap, 0, 4096, PROT_READ, MAP_PRIVATE, file));
}

static void PrintTime(void) {
  struct timespec now = {0};
  Call(SYS_clock_gettime, CLOCK_REALTIME, (long)&now, 0, 0, 0);
  char line[] = "000000000 ns\n";
  for (int i = 8; i >= 0; --i, now.tv_nsec /= 10) line[i] += now.tv_nsec % 10;
  Say(line);
}

void Main(void) {
  Fork();
  RunThread();
  RaiseSignal();
  PrintFile("/tmp/stored/text");
  PrintTime();
  Call(SYS_write, 2, (long)"done\n", 5, 0, 0);
  Call(SYS_exit_group, 7, 0, 0, 0, 0);
}

// For `tcc -run`, which compiles this into its own memory and calls it there.
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static long GetPid(void) {
  long result = SYS_getpid;
  __asm__ volatile(".byte 0x0f, 0x05" : "+a"(result) : : "rcx", "memory");
  return result;
}

int main(void) {
  for (int round = 0; round < 3; ++round) {
    if (GetPid() != getpid()) return 1;
    printf("generated code made call %d\n", round);
  }
  return 0;
}

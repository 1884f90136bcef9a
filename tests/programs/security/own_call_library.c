// A library that makes a system call without the C library.
#include <sys/syscall.h>

long OwnCall(void) {
  long result = SYS_getpgrp;
  __asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11");
  return result;
}

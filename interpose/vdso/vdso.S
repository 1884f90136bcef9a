// The vDSO that the program gets in place of the kernel's, which would answer without the monitor.
// It has no getrandom, whose state would live in the program.
#include <asm/unistd.h>

.macro entry name, number
  .balign 64, 0xcc
  .globl __vdso_\name
  .type __vdso_\name, @function
  .weak \name
  .type \name, @function
__vdso_\name:
\name:
  .cfi_startproc
  mov $\number, %eax
  syscall
  ret
  .cfi_endproc
  .size __vdso_\name, . - __vdso_\name
  // With `ret`, the displacement of the punned jump: all stubs fall in one page, 48 KiB up.
  .byte 0, 0, 0
.endm

.text
entry clock_gettime, __NR_clock_gettime
entry gettimeofday, __NR_gettimeofday
entry time, __NR_time
entry getcpu, __NR_getcpu
entry clock_getres, __NR_clock_getres

.section .note.GNU-stack, "", @progbits

// Sites whose surroundings mislead a rewriter. awkward_sites.c says what each must return.
#include <sys/syscall.h>

.macro function name
  .globl \name
\name:
.endm

  .text

// The immediate ends in B8 27 00 00 00, which on its own is `mov $SYS_getpid, %eax`.
function CallAfterFalseMov
  mov %rdi, %rax
  movabs $0x00000027b8000000, %rdx
  syscall
  mov %rdx, (%rsi)
  ret

function CallThenAddOne
  mov $SYS_getpid, %eax
  syscall
1:
  inc %rax
  ret

function AddOneAfterSite
  mov %rdi, %rax
  jmp 1b

// sched_yield returns 0, which is the number of read. The second site is within the bytes that the
// first one's jump borrows, so each pair is rewritten in another order.
.macro pair name
function YieldThenRead\name
  mov $SYS_sched_yield, %eax
  syscall
1:
  syscall
  ret

function ReadOnly\name
  mov $SYS_read, %eax
  jmp 1b
.endm

  pair A
  pair B

function CounterTwiceThenCall
  rdtsc
  rdtsc
  mov $SYS_getpid, %eax
  syscall
  ret

function CallThenCounter
  mov $SYS_getpid, %eax
  syscall
  rdtsc
  shl $32, %rdx
  or %rdx, %rax
  ret

function CallWithoutStack
  mov %rsp, %rdx
  mov %rdi, %rsp
  mov $SYS_getpid, %eax
  syscall
  mov %rdx, %rsp
  ret

.macro straddle name, boundary
  .balign \boundary
  .skip \boundary - 6, 0xcc
function \name
  mov $SYS_getpid, %eax
  syscall
  ret
.endm

  straddle CallAcrossCacheLines, 64
  straddle CallAcrossPages, 4096

  .section .note.GNU-stack, "", @progbits

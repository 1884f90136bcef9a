// What the gates have in common. This is for the assembler.
#include "interpose/thread_offsets.h"

#define FUNCTION(name) .globl name; .hidden name; .type name, @function; name
#define LABEL(name) .globl name; .hidden name; name
#define OVERFLOW_FLAG 0x800
// Trap, direction and alignment check.
#define RARE_FLAGS 0x40500

.macro each_register operation
  \operation %r8, THREAD_R8
  \operation %r9, THREAD_R9
  \operation %r10, THREAD_R10
  \operation %r11, THREAD_R11
  \operation %r12, THREAD_R12
  \operation %r13, THREAD_R13
  \operation %r14, THREAD_R14
  \operation %r15, THREAD_R15
  \operation %rdi, THREAD_RDI
  \operation %rsi, THREAD_RSI
  \operation %rbp, THREAD_RBP
  \operation %rbx, THREAD_RBX
  \operation %rdx, THREAD_RDX
  \operation %rax, THREAD_RAX
  \operation %rcx, THREAD_RCX
.endm
.macro save register, offset
  mov \register, %gs:\offset
.endm
.macro restore register, offset
  mov %gs:\offset, \register
.endm

// Sets the status flags from ecx, and spoils eax. popf is slow. The addition overflows if the
// overflow flag was set, and sahf sets the others.
.macro restore_status_flags
  mov %ecx, %eax
  shl $8, %eax
  and $OVERFLOW_FLAG, %ecx
  add $0x7fffffff, %ecx
  sahf
.endm

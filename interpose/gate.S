// The one way into the monitor and the one way out.
//
// A stub has stored the event and the address to go on at in the Thread behind %gs. Nothing else
// has changed: the program's registers, flags and red zone are as it left them.
//
// After a system call, a return to before it is mispredicted. So all ways here are jumps.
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

.text
FUNCTION(mvx_gate):
  mov %rsp, %gs:THREAD_RSP
  mov %gs:THREAD_STACK_TOP, %rsp
  pushfq
  popq %gs:THREAD_RFLAGS
  each_register save
// A signal handler that has saved the registers itself returns to here.
LABEL(mvx_gate_saved):
  cld
  mov %gs:THREAD_STACK_TOP, %rsp
  mov %gs:THREAD_SELF, %rdi
  push $0
  jmp mvx_enter

// From here on nothing is lost by starting over, which is what a signal handler makes it do.
FUNCTION(mvx_resume):
  cmpb $0, %gs:THREAD_REENTER
  jne 2f
  movb $EVENT_NONE, %gs:THREAD_EVENT
  mov %gs:THREAD_RFLAGS, %ecx
  test $RARE_FLAGS, %ecx
  jnz 1f
  // popf is slow. The addition overflows if the overflow flag was set, and sahf sets the others.
  mov %ecx, %eax
  shl $8, %eax
  and $OVERFLOW_FLAG, %ecx
  add $0x7fffffff, %ecx
  sahf
  each_register restore
  mov %gs:THREAD_RSP, %rsp
  jmp *%gs:THREAD_RIP
// Only iret can set the trap flag without trapping in the monitor.
1:
  mov %gs:THREAD_STACK_TOP, %rsp
  each_register restore

  mov %ss, %eax
  push %rax
  pushq %gs:THREAD_RSP
  pushq %gs:THREAD_RFLAGS
  mov %cs, %eax
  push %rax
  pushq %gs:THREAD_RIP
  restore %rax, THREAD_RAX
  iretq
2:
  movb $0, %gs:THREAD_REENTER
  movb $EVENT_INTERRUPT, %gs:THREAD_EVENT
  jmp mvx_gate_saved
LABEL(mvx_resume_end):

// The restorer of the monitor's own handlers.
FUNCTION(mvx_sigreturn):
  mov $15, %eax
  syscall

.section .note.GNU-stack, "", @progbits

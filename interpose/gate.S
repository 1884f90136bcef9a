// The one way into the monitor and the one way out.
//
// A stub has stored the event and the address to go on at in the Thread behind %gs. Nothing else
// has changed: the program's registers, flags and red zone are as it left them.
//
// After a system call, a return to before it is mispredicted. So all ways here are jumps.
#include "interpose/gate_macros.inc"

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
  cmpw $0, %gs:THREAD_REENTER  // Or THREAD_IS_ISOLATED.
  jne 2f
  movb $EVENT_NONE, %gs:THREAD_EVENT
  mov %gs:THREAD_RFLAGS, %ecx
  test $RARE_FLAGS, %ecx
  jnz 1f
  restore_status_flags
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
  cmpb $0, %gs:THREAD_REENTER
  je mvx_isolated_exit
  movb $0, %gs:THREAD_REENTER
  movb $EVENT_INTERRUPT, %gs:THREAD_EVENT
  jmp mvx_gate_saved
LABEL(mvx_resume_end):

// The restorer of the monitor's own handlers.
FUNCTION(mvx_sigreturn):
  mov $15, %eax
  syscall

.section .note.GNU-stack, "", @progbits

// The ways into and out of an isolated monitor, which hold all its WRPKRU instructions.
//
// The program can jump to any of these instructions, with any registers. So what follows each WRPKRU
// trusts only %gs, and either enters the monitor properly or finds out that it is there already.
// The selector tells which: it allows calls only while the monitor runs.
#include "interpose/gate_macros.inc"

#define MAILBOX(offset) %gs:THREAD_MAILBOX + offset
#define EXIT(word) %gs:THREAD_MAILBOX + MAILBOX_EXIT + 8 * word
#define SIGSYS_BIT 30

// It changes no flag.
.macro set_rights rights
  mov $\rights, %eax
  mov $0, %ecx
  mov $0, %edx
  wrpkru
.endm

.macro lower_rights
  set_rights PROGRAM_RIGHTS
  cmp $PROGRAM_RIGHTS, %eax
  jne mvx_trespass
.endm

.macro restore_last_registers
  mov EXIT(5), %rax
  mov EXIT(6), %rcx
  mov EXIT(7), %rdx
.endm

.macro copy offset, word
  mov %gs:\offset, %rax
  mov %rax, EXIT(\word)
.endm

.text
// A stub has stored the event and the address to go on at in the mailbox. A signal handler completes
// the first two parts by itself.
FUNCTION(mvx_isolated_gate):
  mov %rax, MAILBOX(THREAD_RAX)
  mov %rcx, MAILBOX(THREAD_RCX)
  mov %rdx, MAILBOX(THREAD_RDX)
LABEL(mvx_isolated_gate_spilled):
  set_rights 0
  movb $SELECTOR_ALLOW, %gs:THREAD_SELECTOR
LABEL(mvx_isolated_gate_entered):
  mov %rsp, %gs:THREAD_RSP
  mov %gs:THREAD_STACK_TOP, %rsp
  pushfq
  popq %gs:THREAD_RFLAGS
  test %eax, %eax
  jnz mvx_trespass
  mov MAILBOX(THREAD_RAX), %rax
  mov MAILBOX(THREAD_RCX), %rcx
  mov MAILBOX(THREAD_RDX), %rdx
  each_register save
  cld
  mov %gs:THREAD_SELF, %rdi
  call mvx_read_mailbox
  jmp mvx_gate_saved

// A signal handler makes this start over.
FUNCTION(mvx_isolated_exit):
  movb $EVENT_NONE, %gs:THREAD_EVENT
  copy THREAD_RIP, 0
  copy THREAD_RFLAGS, 2
  copy THREAD_RSP, 3
  copy THREAD_RAX, 5
  copy THREAD_RCX, 6
  copy THREAD_RDX, 7
  each_register restore
  mov %gs:THREAD_SELF, %rsp
  movb $SELECTOR_BLOCK, %gs:THREAD_SELECTOR
  lower_rights
  mov EXIT(2), %ecx
  test $RARE_FLAGS, %ecx
  jnz 1f
  restore_status_flags
  restore_last_registers
  mov EXIT(3), %rsp
  jmp *EXIT(0)
1:
  mov %cs, EXIT(1)
  mov %ss, EXIT(4)
  add $THREAD_MAILBOX + MAILBOX_EXIT, %rsp
  restore_last_registers
  iretq
LABEL(mvx_isolated_exit_end):

// The kernel starts a handler without the right to its stack. It blocks SIGSYS meanwhile, which is
// never blocked while the program runs. So the mask shows that the frame is the kernel's.
FUNCTION(mvx_isolated_handler):
  mov %edi, %r12d
  mov %rsi, %r13
  mov %rdx, %r14
  set_rights 0
  movzbl %gs:THREAD_SELECTOR, %ebx
  movb $SELECTOR_ALLOW, %gs:THREAD_SELECTOR
  movq $0, %gs:THREAD_SCRATCH
  mov $14, %eax  // rt_sigprocmask
  xor %edi, %edi
  xor %esi, %esi
  mov %gs:THREAD_SELF, %rdx
  add $THREAD_SCRATCH, %rdx
  mov $8, %r10d
  syscall
  test %rax, %rax
  jnz mvx_trespass
  btl $SIGSYS_BIT, %gs:THREAD_SCRATCH
  jnc mvx_trespass
  mov %r12d, %edi
  mov %r13, %rsi
  mov %r14, %rdx
  mov %ebx, %ecx
  jmp mvx_on_isolated_signal

// A handler can return only with the selector open, so it sends the guest's code here.
FUNCTION(mvx_back_to_guest):
  movb $SELECTOR_BLOCK, %gs:THREAD_SELECTOR
  jmp *%gs:THREAD_GUEST_RIP
LABEL(mvx_back_to_guest_end):

// long mvx_call_as_program(number, const Arguments&)
// See interruptible_call() for what happens between the labels 1 and 2.
FUNCTION(mvx_call_as_program):
  push %rbx
  push %rbp
  mov %edi, %ebx
  mov (%rsi), %rdi
  mov 16(%rsi), %rbp
  mov 24(%rsi), %r10
  mov 32(%rsi), %r8
  mov 40(%rsi), %r9
  mov 8(%rsi), %rsi
  xor %ecx, %ecx
  mov $RESULT_NOT_STARTED, %rax
1:
  cmpb $0, %gs:THREAD_HAS_HELD_SIGNAL
  jne 2f
  lower_rights
  mov %rbx, %rax
  mov %rbp, %rdx
  syscall
2:
  mov %rax, %rbx
  set_rights 0
  cmpb $SELECTOR_ALLOW, %gs:THREAD_SELECTOR
  jne mvx_trespass
  mov %rbx, %rax
  pop %rbp
  pop %rbx
  ret
.pushsection mvx_real_calls, "a"
  .balign 4
  .long 1b - ., 2b - .
.popsection

FUNCTION(mvx_trespass):
  ud2

.section .note.GNU-stack, "", @progbits

// Going into the guest's code and coming back. Each way in leaves the same frame on the monitor's
// stack and notes where it is, so that mvx_leave_guest can return from either.
#include "interpose/thread_offsets.h"

#define FUNCTION(name) .globl name; .hidden name; .type name, @function; name

.macro save_frame place
  push %rbx
  push %rbp
  push %r12
  push %r13
  push %r14
  push %r15
  mov %rsp, (\place)
.endm

  .text

// long mvx_call_guest(function, argument, stack, void** frame)
FUNCTION(mvx_call_guest):
  save_frame %rcx
  mov %rsp, %rbx
  mov %rdx, %rsp
  xchg %rdi, %rsi
  call *%rsi
  mov %rbx, %rdi

// [[noreturn]] void mvx_leave_guest(void* frame)
FUNCTION(mvx_leave_guest):
  mov %rdi, %rsp
  pop %r15
  pop %r14
  pop %r13
  pop %r12
  pop %rbp
  pop %rbx
  ret

// void mvx_resume_guest(const Registers*, void** frame)
// As after a system call, so rcx, r11 and the flags do not matter.
FUNCTION(mvx_resume_guest):
  save_frame %rsi
  mov THREAD_R8(%rdi), %r8
  mov THREAD_R9(%rdi), %r9
  mov THREAD_R10(%rdi), %r10
  mov THREAD_R12(%rdi), %r12
  mov THREAD_R13(%rdi), %r13
  mov THREAD_R14(%rdi), %r14
  mov THREAD_R15(%rdi), %r15
  mov THREAD_RSI(%rdi), %rsi
  mov THREAD_RBP(%rdi), %rbp
  mov THREAD_RBX(%rdi), %rbx
  mov THREAD_RDX(%rdi), %rdx
  mov THREAD_RAX(%rdi), %rax
  mov THREAD_RSP(%rdi), %rsp
  mov THREAD_RIP(%rdi), %rcx
  mov THREAD_RDI(%rdi), %rdi
  jmp *%rcx

  .section .note.GNU-stack, "", @progbits

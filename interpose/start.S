// Where threads begin.

#define FUNCTION(name) .globl name; .hidden name; .type name, @function; name

.text
.globl _start
_start:
  xor %ebp, %ebp
  mov %rsp, %rdi
  call mvx_main

// [[noreturn]] void mvx_switch_stack(Thread*, const void* argument, void* stack, function)
FUNCTION(mvx_switch_stack):
  mov %rdx, %rsp
  call *%rcx
  ud2

// long mvx_clone(flags, void* stack, int* parent_tid, int* child_tid, tls, Thread* child)
FUNCTION(mvx_clone):
  mov %rcx, %r10
  mov $56, %eax
  syscall
  test %rax, %rax
  jz 1f
  ret
1:
  xor %ebp, %ebp
  mov %r9, %rdi
  call mvx_start_child
  ud2

// long mvx_clone_helper(flags, void* stack, function)
FUNCTION(mvx_clone_helper):
  mov $56, %eax
  syscall
  test %rax, %rax
  jz 1f
  ret
1:
  xor %ebp, %ebp
  call *%rdx
  ud2

.section .note.GNU-stack, "", @progbits

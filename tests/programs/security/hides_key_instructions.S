// long HideKeyInstructions(long argument): ordinary instructions with the bytes of WRPKRU or XRSTOR.
#define FAR 0x28ae0f
.text
.globl HideKeyInstructions
HideKeyInstructions:
  push %rbp
  mov $0xef010f, %eax
  xor $0x2cae0f11, %eax
  movabs $0x1122ef010f334455, %r9
  add %r9, %rax
  sub $0xffef010f - 0x100000000, %rax
  mov %edi, %ebp
  rol $15, %ebp
  add %ebp, %edi  // With the byte before it, this is WRPKRU.
  add %rdi, %rax
  lea 1f + FAR(%rip), %rcx
1:
  lea 1b(%rip), %rdx
  sub %rdx, %rcx
  add %rcx, %rax
  call .Lcalled
.Lreturned:
  test $1, %dil
  jnz .Ljumped
.Lnot_taken:
  pop %rbp
  ret
  .skip FAR - (. - .Lreturned), 0xcc
.Lcalled:
  inc %rax
  ret
  .skip FAR - (. - .Lnot_taken), 0xcc
.Ljumped:
  neg %rax
  pop %rbp
  ret

.section .note.GNU-stack, "", @progbits

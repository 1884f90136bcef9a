# A small library with something of each kind that the coordinator looks for.
  .macro function name
  .globl \name
  .type \name, @function
\name:
  .cfi_startproc
  .endm

  .macro end name
  ret
  .cfi_endproc
  .size \name, . - \name
  .endm

  function malloc
  test %rdi, %rdi
  jz 1f
  rdtsc
  mov $0xa20f310f, %eax
1:
  end malloc

  function RAND_bytes
  lea table(%rip), %rax
  rdtscp
  cpuid
  end RAND_bytes

  function lua_newstate
  call table
  call table
  mov %rax, 16(%rsp)
  end lua_newstate

  function mallctlnametomib
  end mallctlnametomib

table:
  .byte 0x06, 0x0f, 0x31, 0x0f, 0xa2

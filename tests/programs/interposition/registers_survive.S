// Each probe loads `before` into the machine, runs one instruction and stores the machine in `after`.
#include "tests/programs/interposition/machine_state.h"

.macro vectors operation, area
  mov $VECTOR_COMPONENTS, %eax
  xor %edx, %edx
  \operation \area+STATE_VECTORS(%rip)
.endm

.macro each_register action
  .set slot, STATE_REGISTERS
  .irp name, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
    \action \name
    .set slot, slot + 8
  .endr
.endm

.macro load name
  mov before+slot(%rip), %\name
.endm

.macro store name
  mov %\name, after+slot(%rip)
.endm

.macro probe name, instruction
  .globl \name
\name:
  .irp saved, rbx, rbp, r12, r13, r14, r15
    push %\saved
  .endr
  vectors xsave64, callers
  vectors xrstor64, before
  push before+STATE_FLAGS(%rip)
  popf
  .set slot, 0
  .rept 16
    mov before+STATE_RED_ZONE+slot(%rip), %rax
    mov %rax, slot-128(%rsp)
    .set slot, slot + 8
  .endr
  each_register load

  \instruction

  each_register store
  .set slot, 0
  .rept 16
    mov slot-128(%rsp), %rax
    mov %rax, after+STATE_RED_ZONE+slot(%rip)
    .set slot, slot + 8
  .endr
  pushf
  pop after+STATE_FLAGS(%rip)
  cld
  vectors xsave64, after
  vectors xrstor64, callers
  .irp saved, r15, r14, r13, r12, rbp, rbx
    pop %\saved
  .endr
  ret
.endm

  .text
  probe ProbeNop, nop
  probe ProbeCall, syscall
  probe ProbeSignallingCall, syscall
  probe ProbeRdtsc, rdtsc
  probe ProbeRdtscp, rdtscp
  probe ProbeCpuid, cpuid

  .section .note.GNU-stack, "", @progbits

// The only instructions that touch the program's memory. If one faults, the signal handler sends
// the thread to mvx_access_failed, which returns -1 in the routine's place. So none may push.

#include "interpose/thread_offsets.h"

#define FUNCTION(name) .globl name; .hidden name; .type name, @function; name

#define SHORTEST_FOR_VECTORS 256

.text
FUNCTION(mvx_access_begin):

// long mvx_copy(void* to, const void* from, size_t size)
FUNCTION(mvx_copy):
  cmp $16, %rdx
  ja 2f
  // A word or two, as most results are, are done before `rep` would have started.
  cmp $8, %rdx
  jb 1f
  mov (%rsi), %rax
  mov -8(%rsi,%rdx), %rcx
  mov %rax, (%rdi)
  mov %rcx, -8(%rdi,%rdx)
  xor %eax, %eax
  ret
1:
  cmp $4, %rdx
  jne 2f
  mov (%rsi), %eax
  mov %eax, (%rdi)
  xor %eax, %eax
  ret
2:
  mov %rdx, %rcx
  rep movsb
  xor %eax, %eax
  ret

// long mvx_common_prefix(const void* a, const void* b, size_t size)
FUNCTION(mvx_common_prefix):
  xor %eax, %eax
  cmp $SHORTEST_FOR_VECTORS, %rdx
  jae .Lcompare_vectors
.Lcompare_words:
  lea -31(%rdx), %r9
  jmp 2f
1:
  mov (%rdi,%rax), %rcx
  mov 8(%rdi,%rax), %r8
  mov 16(%rdi,%rax), %r10
  mov 24(%rdi,%rax), %r11
  xor (%rsi,%rax), %rcx
  xor 8(%rsi,%rax), %r8
  xor 16(%rsi,%rax), %r10
  xor 24(%rsi,%rax), %r11
  or %r8, %rcx
  or %r11, %r10
  or %r10, %rcx
  jnz 4f
  add $32, %rax
2:
  cmp %r9, %rax
  jl 1b
  jmp 4f
// The rest, or the block that differs: by words and then by bytes.
6:
  mov (%rdi,%rax), %rcx
  cmp (%rsi,%rax), %rcx
  jne 3f
  mov %r8, %rax
4:
  lea 8(%rax), %r8
  cmp %rdx, %r8
  jbe 6b
  jmp 7f
3:
  movzbl (%rdi,%rax), %ecx
  cmp (%rsi,%rax), %cl
  jne 5f
  inc %rax
7:
  cmp %rdx, %rax
  jb 3b
5:
  ret

// long mvx_string_length(const char* text, size_t limit)
FUNCTION(mvx_string_length):
  xor %eax, %eax
  jmp 2f
1:
  cmpb $0, (%rdi,%rax)
  je 3f
  inc %rax
2:
  cmp %rsi, %rax
  jb 1b
3:
  ret

// long mvx_compare_exchange(uint32_t* word, uint32_t expected, uint32_t desired)
FUNCTION(mvx_compare_exchange):
  mov %esi, %eax
  lock cmpxchg %edx, (%rdi)
  ret

// long mvx_xsave(void* area, uint64_t features)
FUNCTION(mvx_xsave):
  mov %esi, %eax
  mov %rsi, %rdx
  shr $32, %rdx
  xsave64 (%rdi)
  xor %eax, %eax
  ret

// long mvx_xrstor(const void* area, uint64_t features)
FUNCTION(mvx_xrstor):
  mov %esi, %eax
  mov %rsi, %rdx
  shr $32, %rdx
FUNCTION(mvx_checked_xrstor):
  xrstor64 (%rdi)
  // The program may have jumped here, in order to load PKRU.
  test $RIGHTS_FEATURE, %eax
  jz 1f
  cmpb $0, mvx_is_isolated(%rip)
  jne mvx_trespass
1:
  xor %eax, %eax
  ret

FUNCTION(mvx_access_failed):
  mov $-1, %rax
  ret

// The start of a long mvx_common_prefix, in blocks of 64 bytes. The vector registers are the
// program's, so the three that it uses wait in the red zone, and it has its own way out for a fault.
.macro each_vector operation
  \operation %xmm0, -16
  \operation %xmm1, -32
  \operation %xmm2, -48
.endm
.macro save register, offset
  movdqu \register, \offset(%rsp)
.endm
.macro restore register, offset
  movdqu \offset(%rsp), \register
.endm

FUNCTION(mvx_vector_access_begin):
.Lcompare_vectors:
  each_vector save
  lea -64(%rdx), %r9
1:
  movdqu (%rdi,%rax), %xmm0
  movdqu (%rsi,%rax), %xmm1
  pcmpeqb %xmm1, %xmm0
.irp offset, 16, 32, 48
  movdqu \offset(%rdi,%rax), %xmm1
  movdqu \offset(%rsi,%rax), %xmm2
  pcmpeqb %xmm2, %xmm1
  pand %xmm1, %xmm0
.endr
  pmovmskb %xmm0, %ecx
  cmp $0xffff, %ecx
  jne mvx_vector_access_failed
  add $64, %rax
  cmp %r9, %rax
  jbe 1b
// The words find what differs in the block, or meet the same fault.
FUNCTION(mvx_vector_access_failed):
  each_vector restore
  jmp .Lcompare_words

.section .note.GNU-stack, "", @progbits

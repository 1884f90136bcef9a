// Where assembly code and stubs find the members of Thread, relative to %gs.
// thread.cc checks these against the struct.
#pragma once

#define THREAD_R8 0
#define THREAD_R9 8
#define THREAD_R10 16
#define THREAD_R11 24
#define THREAD_R12 32
#define THREAD_R13 40
#define THREAD_R14 48
#define THREAD_R15 56
#define THREAD_RDI 64
#define THREAD_RSI 72
#define THREAD_RBP 80
#define THREAD_RBX 88
#define THREAD_RDX 96
#define THREAD_RAX 104
#define THREAD_RCX 112
#define THREAD_RSP 120
#define THREAD_RIP 128
#define THREAD_RFLAGS 136
#define THREAD_SELF 144
#define THREAD_STACK_TOP 152
#define THREAD_GATE 160
#define THREAD_SCRATCH 168
#define THREAD_EVENT 176
#define THREAD_HAS_HELD_SIGNAL 177
#define THREAD_REENTER 178
#define THREAD_IS_ISOLATED 179
#define THREAD_GUEST_RIP 184

// Under isolation, two pages after the Thread are not closed to the program. It can read the first,
// which has the selector of Syscall User Dispatch.
#define THREAD_SELECTOR 0x6000
#define SELECTOR_ALLOW 0
#define SELECTOR_BLOCK 1
// It can also write the second. That has a place for each member above, at the same offset.
#define THREAD_MAILBOX 0x7000
#define MAILBOX_CONSTANT 192
// On the way out: a frame for iret, and after it rax, rcx and rdx.
#define MAILBOX_EXIT 256

// The program's PKRU. Key 1 is closed, and key 2 is read-only.
#define PROGRAM_RIGHTS 0x55555564
// The bit for PKRU among the features of XSAVE.
#define RIGHTS_FEATURE 0x200

#define EVENT_NONE 0
#define EVENT_INTERRUPT 1

// Results of a call that a signal got in the way of. The kernel never returns these.
#define RESULT_RESTART (-512)
#define RESULT_NOT_STARTED (-513)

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

#define EVENT_NONE 0
#define EVENT_INTERRUPT 1

// Results of a call that a signal got in the way of. The kernel never returns these.
#define RESULT_RESTART (-512)
#define RESULT_NOT_STARTED (-513)

// A second program in the address space, with its own dynamic linker, libc, memory and descriptors.
// The monitor calls into it on the program's threads.
//
// The guest's system calls trap, and the signal handler makes them on the spot (guest_calls.cc).
// Each thread that calls the guest needs a stack and thread-local storage from the guest's libc. So
// the guest is asked to create a thread, and the caller takes that one's place.
#pragma once

#include <sys/ucontext.h>

#include <span>

#include "interpose/loader.h"
#include "interpose/thread.h"

namespace interpose {

struct GuestProgram {
  int executable;
  // Its arguments, an empty string and its environment, each ended by a NUL.
  int strings;
  std::span<const Elf64_auxv_t> auxiliary;
  Elf64_auxv_t extra;
};

// None of these may be called with the lock held.

// Runs the guest until it calls park_guest().
void start_guest(Thread& thread, const GuestProgram& program);
// For the guest, on its first thread and on each that it has made for enter_guest().
[[noreturn]] void park_guest();

// `create_thread` is the guest's, and makes one that parks.
void enter_guest(Thread& thread, Address create_thread);
inline bool has_entered_guest(const Thread& thread) { return thread.guest.context.stack != 0; }
// Also returns if the guest's thread or process exits.
long call_guest(Thread& thread, Address function, const void* argument);
// Once the guest has made its thread exit.
void leave_guest(Thread& thread);

// From now on the guest is meant to exit, and a thread that crashes in it just stops.
void expect_guest_to_exit();

// In the child of a fork, which has none of the guest's threads.
void discard_guest(Thread& thread);

// For the signal handler, when the guest's code has trapped.
void handle_guest_trap(Thread& thread, const siginfo_t& info, Registers& registers);

}  // namespace interpose

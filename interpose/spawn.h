// New threads and processes. The kernel starts each with Syscall User Dispatch off, so each starts
// inside the monitor. All signals must be blocked during these calls.
#pragma once

#include <span>

#include "interpose/thread.h"

namespace interpose {

// The arguments of clone or clone3.
struct CloneRequest {
  std::uint64_t flags = 0;  // With the exit signal in the low byte, as clone has it.
  Address stack_pointer = 0;
  Address parent_tid = 0;
  Address child_tid = 0;
  Address tls = 0;
};

// These need the lock.

// The state for a child that shares its parent's memory, or null.
Thread* prepare_thread(const Thread& parent, const CloneRequest& request);
// Runs start_child(child) in a new task. CLONE_VFORK and the flags about `child_tid` are left to
// the caller. Returns the real tid.
long spawn_thread(Thread& child, const CloneRequest& request);
// Returns the real pid to the parent and 0 to the child, which goes on with the same Thread.
long spawn_process(Thread& thread, const CloneRequest& request);

// Runs `task` in a process that has this one's memory, and whatever else clone's `flags` say, but
// is no part of the program: nothing is intercepted there. Returns its pid.
long spawn_helper(std::uint64_t flags, std::span<std::byte> stack, void (*task)());

// Whether none of the program's other tasks can use or change the caller's descriptors meanwhile.
bool has_descriptors_to_itself();

// Waits until a child from spawn_thread() has called execve or died, as vfork does.
void await_departure(Thread& child, pid_t real_pid);

}  // namespace interpose

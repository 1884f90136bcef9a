// Mapping the run's arena and a thread's ring.
//
// Each process has a file for its own rings. A child gives up its parent's before it runs any of
// the program's code, so no process can read what another, with more privileges, has sent or read.
#pragma once

#include "variants/state/replica.h"

namespace variants {

// `answer` is a socket on which the coordinator has answered kFetchArena already, or -1.
void join_run(unsigned variant, protocol::Geometry geometry, int answer);
// For a handover, which changes what the process may write in the arena and in its rings.
void map_arena_anew(const Replica& replica);
void close_arena_to_program();

// For the thread itself, before its first record.
void open_ring(Replica& replica);
// After the thread has changed its role or its ring.
void map_ring(Replica& replica);

// For the leader, before it makes a process. Returns the child's file, or -1 if it gets none.
int make_rings_for_child(const Replica& parent, std::uint32_t slot);
// For a new process, in all variants. `made` is what that has returned in the leader.
void leave_parents_rings(const Replica& child, int made);
// The descriptor of the file with the thread's live ring.
int file_of_rings(const Replica& replica);

// For a process that a lone leader has made without one. Its threads must be parked.
void make_own_rings(const Replica& replica);

}  // namespace variants

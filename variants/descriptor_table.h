// The little that the monitor knows about the program's descriptors. It starts empty at execve.
// Entries change under the turn, and without failover a lone leader keeps none.
#pragma once

#include <cstdint>

#include "variants/replica.h"

namespace variants {

struct DescriptorInfo {
  enum class Kind : std::uint8_t {
    kUnknown,
    kPipe,           // Made by this program, with `other` as the other end. Or a socket pair.
    kStalePointers,  // See pointers.h.
    kSignals,        // A signalfd.
    kOwnCopy,  // Each variant reads its own contents: a follower from its real descriptor `other`.
    kFile,     // A regular file with this `identity`. These two are the leader's cache.
    kNotAFile,
  };

  Kind kind = Kind::kUnknown;
  bool close_on_exec = false;  // Of a pipe.
  int other = 0;
  protocol::FileIdentity identity;
};

// Null if nothing can be kept about this descriptor.
DescriptorInfo* info_of(const Replica& replica, int descriptor);

void forget_descriptors(const Replica& replica, unsigned first, unsigned last);
void copy_descriptor_info(const Replica& replica, int from, int to);

// Before a fork: a pipe that the child's program can read does not lead only to this one.
void forget_inheritable_pipes(const Replica& replica);

// For a handover. What is read from them afterwards is the old leader's.
void forget_own_copies(const Replica& replica);

// Whether what is read from it is the same in all variants.
bool is_read_as_it_is(const Replica& replica, int descriptor);
bool is_signalfd(const Replica& replica, int descriptor);
// Whether the process has both ends open.
bool is_pipe_to_self(const Replica& replica, int descriptor);

}  // namespace variants

// What kind of object each descriptor is, for the few kinds that need special treatment. At execve
// all but the pipes are forgotten. Entries change under the turn, and a lone
// leader keeps none unless it may get a follower.
#pragma once

#include <fcntl.h>

#include <span>

#include "variants/engine/call.h"

namespace variants {

struct DescriptorInfo {
  enum class Kind : std::uint8_t {
    kUnknown,
    kPipe,           // Or a socket pair. The run has made it, with `other` as the other end.
    kStalePointers,  // See quirks/stale_pointers.h.
    kSignals,        // A signalfd.
    kWithPids,       // See failover/pids_in_proc.h.
    kOwnCopy,  // Each variant reads its own contents: a follower from its real descriptor `other`.
    kOwnMemory,  // See proc/own_memory.h. `other` has the flags that it was opened with.
    kFile,       // A regular file with this `identity`. These two are the leader's cache.
    kNotAFile,
  };

  Kind kind = Kind::kUnknown;

  int other = 0;
  protocol::FileIdentity identity{};
  // See own_pipes.h.
  struct Pipe {
    std::uint64_t id = 0;
    std::uint64_t last_bytes = 0;
    bool close_on_exec = false;
    bool is_shared = false;  // A child's program could inherit it.
    std::uint8_t end = 0;    // 0 or 1, which is also the direction in which it writes.
  } pipe{};
};

// Null if nothing can be kept about this descriptor.
DescriptorInfo* info_of(const Replica& replica, int descriptor);

// These two also work in the child of a vfork, which sees its parent's entries.
std::span<const DescriptorInfo> all_descriptors();
DescriptorInfo peek_at_descriptor(int descriptor);

void forget_descriptors(const Replica& replica, unsigned first, unsigned last);
void copy_descriptor_info(const Replica& replica, int from, int to);
void note_close_on_exec(const Replica& replica, int descriptor, bool closes);

// For a call that duplicates a descriptor.
inline bool copy_closes_on_exec(const Call& call) {
  return call.value_of(Meaning::kOperationName) == F_DUPFD_CLOEXEC ||
         (call.value_of(Meaning::kPipeFlags) & O_CLOEXEC) != 0;
}

// Before a fork: a pipe that the child's program can read does not lead only to this one.
void mark_inheritable_pipes_shared();

// For a handover, which waits until the program has closed them.
bool has_own_copies();
void forget_own_copies(const Replica& replica);

DescriptorInfo::Kind kind_of(const Replica& replica, int descriptor);
void set_kind(const Replica& replica, long descriptor, const DescriptorInfo& info);

// Whether it is a pipe of which this process has both ends, and no other program can have either.
bool is_pipe_to_self(const Replica& replica, int descriptor);

// For a snapshot, which cannot be taken while has_own_copies().
void carry_descriptor_kinds(Carrier& carrier);

}  // namespace variants

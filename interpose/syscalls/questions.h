// What a row says about one particular call, where the answer depends on the arguments too.
#pragma once

#include <fcntl.h>
#include <sched.h>

#include "interpose/syscalls/table.h"

namespace interpose::syscalls {

inline constexpr std::uint32_t kNamespaceFlags = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS |
                                                 CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID |
                                                 CLONE_NEWNET;

constexpr bool opens_for_reading(int flags) {
  return (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY;
}

// The call is in its canonical form (see equivalents.h).
CallClass class_of(const Description& row, const Arguments& arguments);

// Whether lockstep has to hold the call back until the followers have asked for the same.
bool is_sensitive(const Description& row, const Arguments& arguments);

// The bits of an argument that the kernel looks at.
std::uint64_t significant_bits(const Description& row, std::size_t index);

// Whether an argument is likely to be the same in the next run, as a descriptor or a count is not.
bool is_constant(const Description& row, int index);

// Whether one build could make the call on its own, and still do the same as the other after it.
bool can_be_extra(const Description& row);

// What to tell a follower that makes such a call on its own, unless it can have a private object.
long made_up_result(const Description& row, const Arguments& arguments);

// Whether the call changes something that a task inherits when it is cloned.
bool changes_context(const Description& row, const Arguments& arguments);

}  // namespace interpose::syscalls

// What a row says about one particular call, where the answer depends on the arguments too.
#pragma once

#include <fcntl.h>

#include "interpose/syscalls/table.h"

namespace interpose::syscalls {

constexpr bool opens_for_reading(int flags) {
  return (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY;
}

// The call is in its canonical form (see equivalents.h).
CallClass class_of(const Description& row, const Arguments& arguments);

// Whether lockstep has to hold the call back until the followers have asked for the same.
bool is_sensitive(const Description& row, const Arguments& arguments);

// Whether the call changes something that a task inherits when it is cloned.
bool changes_context(const Description& row, const Arguments& arguments);

}  // namespace interpose::syscalls

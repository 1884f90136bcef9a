// A follower that can never lead has no business with the world, and a seccomp filter says so. It
// holds for the monitor too, and so for any code that jumps into the monitor to make a raw call.
#pragma once

namespace variants {

// For the first process. The filter lasts through clone and execve. Returns 0 or an error.
long confine_follower(bool opens_files);

}  // namespace variants

// The guest's system calls. Most are simply made. The rest would touch what is the program's.
#pragma once

#include "interpose/syscalls/table.h"
#include "interpose/thread.h"

namespace interpose {

// For all but clone and exit.
long call_for_guest(Thread& thread, std::uint32_t number, const syscalls::Arguments& arguments);

// Unmaps and closes all that the guest has, and makes `process` the one whose descriptors it
// shares.
void reset_guest_resources(Process& process);

}  // namespace interpose

// Where /proc would show the monitor, or the leader's addresses to a follower.
#pragma once

#include "variants/call.h"

namespace variants {

// This runs for every path, so it goes by the first bytes.
bool may_be_in_proc(Address path);
// If the path in argument `index` is a monitored process's `exe`, points it at the program's file.
// If it names a process by a pid that has an alias, translates that.
void redirect_proc_path(Call& call, std::size_t index);
// Tells other processes where that file is. Needs the lock.
void publish_executable(const Replica& replica);
// Whether one of the leader's processes runs that file.
bool is_being_executed(protocol::FileIdentity file);

// Leaves the monitor's descriptors out of /proc/PID/fd.
long handle_getdents(Call& call);

// The files of the caller's own that are about its addresses or its build.
enum class OwnFile { kNone, kMaps, kAuxiliaryVector, kMemory, kExecutable };

OwnFile find_own_file(const Replica& replica, Address path);
// Gives each variant its own contents behind a descriptor that has just been opened.
void open_own_copy(Call& call, OwnFile file, int descriptor, int flags);
long read_own_copy(Call& call, int copy);

}  // namespace variants

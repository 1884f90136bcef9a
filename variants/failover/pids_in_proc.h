// After a promotion, /proc has to name each of the run's processes as the program knows it. These
// are for the leader. Paths are translated in proc/proc_files.h.
#pragma once

#include <optional>

#include "variants/engine/call.h"

namespace variants {

// Whether the path is that of a process's `stat` or `status`.
bool has_pids_inside(Address path);
// In place of the real read of such a file. Nothing if it cannot be translated.
std::optional<long> read_with_known_pids(Call& call);

// After readlink and getdents have succeeded. Both return the new result.
long name_known_pid_in_link(const Call& call, long size);
long list_known_pids(const Call& call, long size);

}  // namespace variants

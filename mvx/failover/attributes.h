// What a process has that others can set too, or that is set by writing a file in /proc or /sys. No
// row of the table accounts for that, so the coordinator compares the successor with the old
// leader.
#pragma once

#include <sys/types.h>

namespace mvx {

// Both give the successor what it lacks, or throw a Refusal that names it.
void match_process(pid_t leaders, pid_t successors);
void match_thread(pid_t leaders, pid_t successors);

}  // namespace mvx

// What the kernel decides about a program when it is executed: whether Landlock, AppArmor or
// SELinux allows that, which profile or type it runs under, and which capabilities it gets.
//
// The kernel executes the monitor, so none of that happens by itself. Where it matters, a helper
// process executes the real file with no room for any mapping. It dies before the file's first
// instruction, but after the kernel has given it its label. The new monitor changes to that label
// once it has loaded the program.
#pragma once

#include <array>

#include "interpose/exec_target.h"
#include "variants/state/replica.h"

namespace variants {

// An AppArmor profile or an SELinux context. It ends in a NUL, and is empty if there is none to
// take.
using Label = std::array<char, 256>;

// The one for the program that the thread is about to execute, or has executed.
Label& next_label(const Replica& replica);

// For the leader, with execveat's arguments, before it opens the file.
void check_filters_allow_loading(const Replica& replica);
// And once it has. Returns 0 or the error that execve would give.
long try_exec(const Replica& replica, int directory, const char* path, int flags);
// The kernel has refused to execute the monitor, though it would have executed the program.
void refuse_if_label_forbids_monitor();

// For the leader's new monitor.
void take_label(const Replica& replica);
void mention_file_capabilities(const Replica& replica, const interpose::ExecTarget& target);

}  // namespace variants

// Living within the limits that mvx has been started under.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <thread>

namespace mvx {

// Throws unless the limit on descriptors leaves enough to start this many variants.
void require_descriptors(std::size_t variants);

// Whether a descriptor that has just been made may be kept for long. The last few are for the work
// of a moment, such as answering a follower or writing a report.
bool may_keep(int descriptor);

// Under a tight limit, a process or a thread that mvx can do without is one that the program needs.
bool has_processes_to_spare();

// Throws an Error that names the limit.
std::thread start_thread(std::function<void()> work);

// Why a monitor cannot go on, followed by any limit that is the likely cause.
std::string blame_limits(std::string failure);

}  // namespace mvx

// Reading what /proc says about another process.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mvx {

// All of these are empty if the process is gone, or the file may not be read.
std::string read_proc_file(pid_t pid, std::string_view name);
// The fields of `stat` that follow the name, from the state on.
std::vector<std::string> read_stat(pid_t pid);
// The values in `status`, by their labels.
std::map<std::string, std::string, std::less<>> read_status(pid_t pid);

// Not positive if the process is gone.
pid_t pid_of_pidfd(int pidfd);
std::optional<pid_t> parent_of(pid_t pid);
std::vector<pid_t> threads_of(pid_t pid);

}  // namespace mvx

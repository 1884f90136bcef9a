#include "mvx/base/proc.h"

#include <fmt/format.h>

#include <iterator>
#include <sstream>

#include "mvx/base/file.h"

namespace mvx {

// A stream would throw if the process ended between the open and the read.
std::string read_proc_file(pid_t pid, std::string_view name) {
  return read_file(fmt::format("/proc/{}/{}", pid, name)).value_or("");
}

std::vector<std::string> read_stat(pid_t pid) {
  const std::string text = read_proc_file(pid, "stat");
  // The name may hold anything, brackets too.
  std::istringstream fields(text.substr(text.rfind(')') + 1));
  return {std::istream_iterator<std::string>(fields), {}};
}

std::map<std::string, std::string, std::less<>> read_status(pid_t pid) {
  std::map<std::string, std::string, std::less<>> values;
  std::istringstream lines(read_proc_file(pid, "status"));
  for (std::string label; std::getline(lines, label, ':');) std::getline(lines, values[label]);
  return values;
}

pid_t pid_of_pidfd(int pidfd) {
  constexpr std::string_view kLabel = "\nPid:";
  const std::string text = read_proc_file(getpid(), fmt::format("fdinfo/{}", pidfd));
  const std::size_t at = text.find(kLabel);
  return at != std::string::npos ? std::stoi(text.substr(at + kLabel.size())) : 0;
}

std::optional<pid_t> parent_of(pid_t pid) {
  const std::vector<std::string> fields = read_stat(pid);
  return fields.size() > 1 ? std::optional(std::stoi(fields[1])) : std::nullopt;
}

std::vector<pid_t> threads_of(pid_t pid) {
  std::vector<pid_t> threads;
  std::error_code gone;
  for (std::filesystem::directory_iterator task(fmt::format("/proc/{}/task", pid), gone);
       !gone && task != end(task); task.increment(gone))
    threads.push_back(std::stoi(task->path().filename()));
  return threads;
}

}  // namespace mvx

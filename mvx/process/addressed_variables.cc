#include "mvx/process/addressed_variables.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "mvx/base/file.h"
#include "mvx/base/system.h"

namespace mvx {
namespace {

std::uint64_t number_of(pid_t pid) { return pid; }
std::uint64_t inode_of(pid_t pid) { return status_of(open_pidfd(pid).get()).st_ino; }

struct Kind {
  std::string_view start;
  std::uint64_t (*identify)(pid_t);

  std::string naming(pid_t pid) const { return fmt::format("{}{}", start, identify(pid)); }
};

constexpr Kind kKinds[] = {{"LISTEN_PID=", number_of},
                           {"LISTEN_PIDFDID=", inode_of},
                           {"WATCHDOG_PID=", number_of},
                           {"SYSTEMD_EXEC_PID=", number_of}};

std::optional<std::size_t> kind_that_names(std::string_view variable, pid_t pid) {
  for (std::size_t i = 0; i < std::size(kKinds); ++i) {
    if (variable.starts_with(kKinds[i].start) && variable == kKinds[i].naming(pid)) return i;
  }
  return std::nullopt;
}

}  // namespace

void readdress(std::vector<std::string>& environment, pid_t from, pid_t to) {
  for (std::string& variable : environment) {
    if (const auto kind = kind_that_names(variable, from)) variable = kKinds[*kind].naming(to);
  }
}

OwnAddress::OwnAddress(std::span<const char*> pointers) {
  std::vector<const char**> places;
  for (const char*& variable : pointers) {
    const auto kind = variable != nullptr ? kind_that_names(variable, getpid()) : std::nullopt;
    if (!kind) continue;
    variables_.push_back({*kind, {}});
    places.push_back(&variable);
  }
  for (std::size_t i = 0; i < places.size(); ++i) *places[i] = variables_[i].text.data();
}

void OwnAddress::fill_in() {
  for (auto& [kind, text] : variables_) {
    std::to_chars(std::ranges::copy(kKinds[kind].start, text.data()).out, &text.back(),
                  kKinds[kind].identify(getpid()));
  }
}

}  // namespace mvx

// How mvx talks to the user, and how it gives up.
#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>

namespace mvx {

inline constexpr int kFailureStatus = 125;
inline constexpr int kCannotExecuteStatus = 126;
inline constexpr int kNotFoundStatus = 127;

// Ends mvx with one line and this status.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, int status = kFailureStatus)
      : std::runtime_error(message), status_(status) {}

  int status() const { return status_; }

 private:
  int status_;
};

std::string describe_errno(int error);
[[noreturn]] void throw_errno(std::string_view what, int error = errno);

// Returns a libc call's result unless that is negative.
template <typename T>
T check(T result, std::string_view what) {
  if (result < 0) throw_errno(what);
  return result;
}

// Prints one line of mvx's own on stderr.
void say(std::string_view line);

// Any bytes as a quoted string that is safe in a terminal and valid in JSON.
std::string quote(std::string_view bytes);

}  // namespace mvx

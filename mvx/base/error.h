// How mvx talks to the user, and how it gives up.
#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>

namespace mvx {

inline constexpr int kFailureStatus = 125;
inline constexpr int kCannotExecuteStatus = 126;
inline constexpr int kNotFoundStatus = 127;

// Ends mvx with one line and an exit status. A text with arguments is a format for them.
struct Error : std::runtime_error {
  using runtime_error::runtime_error;
  template <typename... Arguments>
  explicit Error(fmt::format_string<Arguments...> format, Arguments&&... arguments)
    requires(sizeof...(Arguments) > 0)
      : runtime_error(fmt::format(format, std::forward<Arguments>(arguments)...)) {}

  int status = kFailureStatus;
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
template <typename... Arguments>
void say(fmt::format_string<Arguments...> format, Arguments&&... arguments)
  requires(sizeof...(Arguments) > 0)
{
  say(fmt::format(format, std::forward<Arguments>(arguments)...));
}

// Any bytes as a quoted string that is safe in a terminal and valid in JSON.
std::string quote(std::string_view bytes);

}  // namespace mvx

#include "mvx/base/error.h"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <system_error>

namespace mvx {
namespace {

// The kernel's words for these do not say that a limit is the cause.
std::string_view limit_behind(int error) {
  rlimit space{};
  getrlimit(RLIMIT_AS, &space);
  const bool is_cramped = space.rlim_cur != RLIM_INFINITY;
  switch (error) {
    case EMFILE:
      return " (see ulimit -H -n)";
    case EFBIG:
      return " (see ulimit -H -f)";
    case EAGAIN:
      return is_cramped ? " (see ulimit -u and -v)" : " (see ulimit -u)";
    case ENOMEM:
      return is_cramped ? " (see ulimit -v)" : "";
    default:
      return "";
  }
}

}  // namespace

std::string describe_errno(int error) { return std::generic_category().message(error); }

void throw_errno(std::string_view what, int error) {
  throw Error("{}: {}{}", what, describe_errno(error), limit_behind(error));
}

void say(std::string_view line) {
  // One write, so that the program's own output cannot split it. There is nowhere to report a
  // failure to.
  const std::string text = fmt::format("mvx: {}\n", line);
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
}

std::string quote(std::string_view bytes) { return fmt::format("{:?}", bytes); }

}  // namespace mvx

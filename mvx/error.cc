#include "mvx/error.h"

#include <fmt/format.h>
#include <unistd.h>

#include <system_error>

namespace mvx {

std::string describe_errno(int error) { return std::generic_category().message(error); }

void throw_errno(std::string_view what, int error) {
  throw Error(fmt::format("{}: {}", what, describe_errno(error)));
}

void say(std::string_view line) {
  // One write, so that the program's own output cannot split it. There is nowhere to report a
  // failure to.
  const std::string text = fmt::format("mvx: {}\n", line);
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
}

std::string quote(std::string_view bytes) { return fmt::format("{:?}", bytes); }

}  // namespace mvx

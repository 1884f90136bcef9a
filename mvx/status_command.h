// `mvx status`.
#pragma once

#include <string>

namespace mvx {

struct StatusOptions {
  std::string name;
  bool json = false;
  bool watch = false;
};

// Returns the exit status.
int show_status(const StatusOptions& options);

}  // namespace mvx

// `mvx status`.
#pragma once

#include <string>

namespace mvx {

struct StatusOptions {
  std::string name;
  bool json = false;
  bool prometheus = false;
  bool watch = false;
};

// Returns the exit status.
int show_status(const StatusOptions& options);

// What speaks for and against promoting a variant, from the JSON of a status.
void print_evidence(const std::string& text, unsigned id);

}  // namespace mvx

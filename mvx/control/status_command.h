// `mvx status`.
#pragma once

#include "mvx/base/json.h"

namespace mvx {

struct StatusOptions {
  std::string name;
  bool json = false;
  bool prometheus = false;
  bool watch = false;
  bool check = false;
};

// Returns the exit status.
int show_status(const StatusOptions& options);

// The entry of a status with that id, or null. After a run's first 16 variants, ids are not
// indices.
Json find_variant(const Json& status, unsigned id);

// One line for each difference that no rule covers.
void print_differences(const Json& status);

// What speaks for and against promoting a variant, from the JSON of a status.
void print_evidence(const std::string& text, unsigned id);

}  // namespace mvx

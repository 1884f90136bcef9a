// The expressions of -e.
#pragma once

#include <span>
#include <string>

#include "variants/protocol/tools.h"

namespace mvx::trace {

struct Filter {
  protocol::CallSet calls;
  bool has_counter = false;  // RDTSC and RDTSCP.
};

// What any of them selects, or everything if there are none. Throws if one is bad.
Filter parse_filter(std::span<const std::string> expressions);

}  // namespace mvx::trace

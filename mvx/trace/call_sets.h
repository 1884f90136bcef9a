// Naming system calls on the command line.
#pragma once

#include <string_view>

#include "variants/protocol/tools.h"

namespace mvx {

enum class Grouping {
  kByFamily,  // Each call is in one family.
  kAsStrace,  // %file also has all that take a path, and %desc all that take or make a descriptor.
};

// A call's name, a %family or `all`, in any letter case. Throws if it is none of them.
protocol::CallSet calls_named(std::string_view word, Grouping grouping);

}  // namespace mvx

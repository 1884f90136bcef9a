// Calls that do the same as a more general one. Builds differ in which they use.
#pragma once

#include <cstdint>

#include "interpose/syscalls/table.h"

namespace interpose::syscalls {

struct Equivalent {
  static constexpr std::int8_t kConstant = -1;

  std::uint32_t number;
  // For each argument of that call, which of the original's it is, or else its value.
  std::array<std::int8_t, 6> from;
  Arguments constants;
};

// Where a general form gets an empty path, if not from the monitor's own constants.
inline constinit std::uint64_t empty_path = 0;

// The general form of a call, which for most is the call itself.
Equivalent canonical(std::uint32_t number);

// A quick test that most calls fail.
bool may_have_general_form(std::uint32_t number);
// Whether the call differs from its general form only in that it takes no flags. A rule that names
// `accept` means that with any flags, whereas AT_REMOVEDIR tells rmdir from unlink.
bool only_lacks_flags(std::uint32_t number);

// Turns a call's arguments into those of its general form, and returns the number of that.
std::uint32_t make_canonical(std::uint32_t number, Arguments& arguments);

}  // namespace interpose::syscalls

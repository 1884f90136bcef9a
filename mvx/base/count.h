// Counts in words.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace mvx {

inline std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace mvx

// Figures in what other programs print.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace mvx::test {

// The number that follows the first `label` in `text`. Throws if there is none.
int64_t NumberAfter(const std::string& text, std::string_view label);

// What `seq` prints.
std::string NumbersUpTo(int last);

}  // namespace mvx::test

// Picking the gist out of what a sanitizer has written.
#pragma once

#include <string_view>

namespace mvx {

// The one line that says most, such as "AddressSanitizer: heap-use-after-free s.c:40 in reply".
std::string_view sanitizer_summary(std::string_view text);

// Such as "heap-use-after-free" or "signed integer overflow". It holds none of the program's data.
std::string_view sanitizer_bug_type(std::string_view text);

// The part of what a program has printed that is a sanitizer's report, if any.
std::string_view sanitizer_report_in(std::string_view output);

}  // namespace mvx

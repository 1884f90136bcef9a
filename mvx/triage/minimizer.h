// Making an input as small as it can be while it still shows its bug.
#pragma once

#include <functional>
#include <string>

namespace mvx::triage {

// No single byte of the result can be left out, unless `must_stop` has ended the search. Neither
// function is asked about `input` itself.
std::string minimize(std::string input, const std::function<bool(const std::string&)>& shows_bug,
                     const std::function<bool()>& must_stop);

}  // namespace mvx::triage

#include "mvx/triage/minimizer.h"

#include <bit>

namespace mvx::triage {

std::string minimize(std::string input, const std::function<bool(const std::string&)>& shows_bug,
                     const std::function<bool()>& must_stop) {
  const auto adopts = [&](std::string candidate) {
    if (must_stop() || !shows_bug(candidate)) return false;
    input = std::move(candidate);
    return true;
  };
  // A candidate that shows the bug costs the most, and for a hang a whole time limit. So the
  // shortest beginnings come first.
  for (std::size_t size = 0; size < input.size() && !adopts(input.substr(0, size));)
    size = std::max<std::size_t>(2 * size, 1);

  for (std::size_t before = SIZE_MAX; input.size() < before && !must_stop();) {
    before = input.size();
    for (std::size_t length = std::bit_floor(input.size()); length != 0; length /= 2) {
      for (std::size_t at = 0; at < input.size() && !must_stop();) {
        if (!adopts(std::string(input).erase(at, length))) at += length;
      }
    }
  }
  return input;
}

}  // namespace mvx::triage

#pragma once

#include <stdexcept>

namespace mvx::bench {

// A run that gives no figure worth reporting, and why. The other runs go on.
class NoResult : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace mvx::bench

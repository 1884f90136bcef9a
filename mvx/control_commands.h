// `mvx promote`, `mvx drop` and `mvx kill`. Each returns the exit status, or throws the reason why
// not.
#pragma once

#include <string>

namespace mvx {

struct ControlOptions {
  std::string name;
  unsigned variant = 0;
  bool check = false;
  std::string signal = "TERM";
};

int promote_variant(const ControlOptions& options);
int drop_variant(const ControlOptions& options);
int signal_program(const ControlOptions& options);

}  // namespace mvx

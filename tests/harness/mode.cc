#include "tests/harness/mode.h"

#include <unistd.h>

#include <cstdlib>
#include <stdexcept>
#include <string>

namespace mvx::test {
namespace {

std::string Name(Mode mode) {
  return std::string(mode.user == User::kRoot ? "root" : "user") +
         (mode.rewrite ? "" : "-no-rewrite");
}

}  // namespace

std::ostream& operator<<(std::ostream& out, Mode mode) { return out << Name(mode); }

bool AmRoot() { return geteuid() == 0; }

std::vector<Mode> Modes() {
  const char* only = std::getenv("MVX_TEST_MODE");
  std::vector<Mode> modes;
  for (const User user : {User::kRoot, User::kOrdinary}) {
    if (user == User::kRoot && !AmRoot()) continue;
    for (const bool rewrite : {true, false}) {
      const Mode mode{user, rewrite};
      if (only == nullptr || Name(mode) == only) modes.push_back(mode);
    }
  }
  if (modes.empty()) throw std::runtime_error("MVX_TEST_MODE names no mode that this user can run");
  return modes;
}

}  // namespace mvx::test

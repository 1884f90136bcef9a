#include "tests/harness/mode.h"

#include <unistd.h>

#include <cstdlib>
#include <stdexcept>
#include <string>

namespace mvx::test {
namespace {

std::string Name(Mode mode) {
  return std::string(mode.user == User::kRoot ? "root" : "user") +
         (mode.rewrite ? "" : "-no-rewrite") + (mode.failover ? "-failover" : "");
}

const char* ChosenMode() { return std::getenv("MVX_TEST_MODE"); }

}  // namespace

std::ostream& operator<<(std::ostream& out, Mode mode) { return out << Name(mode); }

bool AmRoot() { return geteuid() == 0; }

std::vector<Mode> Modes() {
  std::vector<Mode> modes = ModesWithFailover();
  if (ChosenMode() == nullptr) std::erase_if(modes, [](Mode mode) { return mode.failover; });
  return modes;
}

std::vector<Mode> ModesWithFailover() {
  std::vector<Mode> modes = {{.user = User::kRoot},
                             {.user = User::kRoot, .rewrite = false},
                             {},
                             {.rewrite = false},
                             {.failover = true}};
  std::erase_if(modes, [](Mode mode) {
    return (mode.user == User::kRoot && !AmRoot()) ||
           (ChosenMode() != nullptr && Name(mode) != ChosenMode());
  });
  if (modes.empty()) throw std::runtime_error("MVX_TEST_MODE names no mode that this user can run");
  return modes;
}

}  // namespace mvx::test

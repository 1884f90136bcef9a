// Who runs a test's processes, and which way their calls take into the monitor.
#pragma once

#include <sys/types.h>

#include <ostream>
#include <vector>

namespace mvx::test {

enum class User { kRoot, kOrdinary };

// The user and group that stand in for an ordinary user when the tests run as root.
inline constexpr uid_t kNobody = 65534;

struct Mode {
  User user = User::kOrdinary;
  bool rewrite = true;
  bool failover = false;
};

// Prints root, user, root-no-rewrite, user-no-rewrite or user-failover.
std::ostream& operator<<(std::ostream& out, Mode mode);

bool AmRoot();

// Every mode without failover that this user can test, or only the one that MVX_TEST_MODE names.
std::vector<Mode> Modes();

// The same and user-failover, for tests of what a program sees.
std::vector<Mode> ModesWithFailover();

}  // namespace mvx::test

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
};

// Prints root, user, root-no-rewrite or user-no-rewrite.
std::ostream& operator<<(std::ostream& out, Mode mode);

bool AmRoot();

// Every mode that this user can test, or only the one that MVX_TEST_MODE names.
std::vector<Mode> Modes();

}  // namespace mvx::test

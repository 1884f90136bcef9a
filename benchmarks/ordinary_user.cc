#include "benchmarks/ordinary_user.h"

#include <grp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdlib>
#include <system_error>

namespace mvx::bench {

std::filesystem::path OrdinaryHome::Take(const std::filesystem::path& file) const {
  std::filesystem::path copy = path() / file.filename();
  std::filesystem::copy_file(file, copy);
  return copy;
}

void OrdinaryHome::MoveIn() const {
  constexpr uid_t kNobody = 65534;
  if (chown(path().c_str(), kNobody, kNobody) != 0 || setgroups(0, nullptr) != 0 ||
      setgid(kNobody) != 0 || setuid(kNobody) != 0 || chdir(path().c_str()) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot become an ordinary user");
  prctl(PR_SET_DUMPABLE, 1);
  // NOLINTBEGIN(concurrency-mt-unsafe): there is no other thread yet.
  setenv("HOME", path().c_str(), 1);
  for (const char* name : {"XDG_RUNTIME_DIR", "XDG_STATE_HOME", "TMPDIR"}) unsetenv(name);
  // NOLINTEND(concurrency-mt-unsafe)
}

}  // namespace mvx::bench

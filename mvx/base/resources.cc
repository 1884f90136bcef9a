#include "mvx/base/resources.h"

#include <fcntl.h>

#include <system_error>

#include "mvx/base/system.h"

namespace mvx {
namespace {

constexpr rlim_t kSpareDescriptors = 24;
constexpr rlim_t kDescriptorsForRun = 52;
constexpr rlim_t kDescriptorsForVariant = 6;

}  // namespace

void require_descriptors(std::size_t variants) {
  const rlim_t needed = kDescriptorsForRun + kDescriptorsForVariant * variants;
  if (const rlim_t limit = limit_on(RLIMIT_NOFILE).rlim_cur; limit < needed)
    throw Error("the limit on descriptors (ulimit -H -n) is {}, and this run needs {}", limit,
                needed);
}

// The kernel gives out the lowest free number, so all below it are in use.
bool may_keep(int descriptor) {
  return descriptor + kSpareDescriptors < limit_on(RLIMIT_NOFILE).rlim_cur;
}

bool has_processes_to_spare() {
  constexpr rlim_t kPlenty = 256;
  return limit_on(RLIMIT_NPROC).rlim_cur >= kPlenty;
}

std::thread start_thread(std::function<void()> work) {
  try {
    return std::thread(std::move(work));
  } catch (const std::system_error& error) {
    throw_errno("cannot start a thread", error.code().value());
  }
}

std::string blame_limits(std::string failure) {
  const auto mentions = [&](const char* word) { return failure.find(word) != std::string::npos; };
  if (mentions("make a child")) {
    failure += " (see ulimit -u)";
  } else if (mentions("files")) {
    const Descriptor probe(open("/", O_PATH | O_CLOEXEC));
    if (!probe.valid() || !may_keep(probe.get()))
      failure += "; mvx is short of descriptors (see ulimit -H -n)";
  } else if (limit_on(RLIMIT_AS).rlim_cur != RLIM_INFINITY &&
             (mentions("memory") || mentions(" map "))) {
    failure += " (see ulimit -v)";
  }
  return failure;
}

}  // namespace mvx

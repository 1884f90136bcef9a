#include "interpose/memory_locks.h"

#include <sys/mman.h>

#include "interpose/address_space.h"

namespace interpose {
namespace {

constinit int future_flags = 0;

// As in the kernel, it does not matter if some pages cannot be brought in.
void bring_in(Range pages, int flags) {
  if ((flags & MCL_ONFAULT) == 0) sys(SYS_mlock, pages.start, pages.size());
}

long lock_each_mapping() {
  std::size_t total = 0;
  for (const Mapping mapping : address_map().all()) total += mapping.range.size();
  rlimit limit{};
  sys(SYS_getrlimit, RLIMIT_MEMLOCK, &limit);
  if (total > limit.rlim_cur) return -ENOMEM;
  for (const Mapping mapping : address_map().all())
    sys(SYS_mlock2, mapping.range.start, mapping.range.size(), MLOCK_ONFAULT);
  return 0;
}

}  // namespace

long lock_all_memory(int flags) {
  constexpr int kWhich = MCL_CURRENT | MCL_FUTURE;
  if ((flags & kWhich) == 0 || (flags & ~(kWhich | MCL_ONFAULT)) != 0) return -EINVAL;
  if ((flags & MCL_CURRENT) == 0) {
    // This only checks for the right to lock anything.
    if (sys(SYS_mlock2, nullptr, 0, 0) == -EPERM) return -EPERM;
  } else {
    // With the privilege or without a limit, this is enough.
    long result = sys(SYS_mlockall, MCL_CURRENT | MCL_ONFAULT);
    if (result == -ENOMEM) result = lock_each_mapping();
    if (failed(result)) return result;
    for (const Mapping mapping : address_map().all()) bring_in(mapping.range, flags);
  }
  future_flags = (flags & MCL_FUTURE) != 0 ? flags : 0;
  return 0;
}

void stop_locking_new_memory() { future_flags = 0; }

int flags_for_new_memory() { return future_flags; }

long lock_if_asked(Range pages) {
  if (future_flags == 0) return 0;
  if (sys(SYS_mlock2, pages.start, pages.size(), MLOCK_ONFAULT) == -ENOMEM) return -EAGAIN;
  bring_in(pages, future_flags);
  return 0;
}

}  // namespace interpose

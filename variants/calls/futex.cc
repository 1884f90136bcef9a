// The priority-inheritance futex operations, in which the kernel would write to the program's
// memory behind the back of the turn. The monitor does them itself, with plain waits and wakes of
// the leader's. They lock and unlock, but lend no priority.
#include <linux/futex.h>

#include <optional>

#include "variants/engine/pipeline.h"
#include "variants/engine/robust_mutexes.h"

namespace variants {
namespace {

bool replace(Address word, std::uint32_t expected, std::uint32_t desired) {
  return mvx_compare_exchange(word, expected, desired) == expected;
}

long lock(Call& call, std::uint32_t tid, int operation) {
  const Address word = call.arguments[0];
  for (;;) {
    const std::optional<std::uint32_t> value = load<std::uint32_t>(word);
    // Writing the same value back finds out whether the page is read-only.
    if (!value || mvx_compare_exchange(word, *value, *value) < 0)
      return confirm_result(call, -EFAULT);
    const std::uint32_t owner = *value & FUTEX_TID_MASK;
    if (owner == tid) return confirm_result(call, -EDEADLK);
    if (owner == 0) {
      if (replace(word, *value, *value | tid)) return confirm_result(call, 0);
      continue;
    }
    if (operation == FUTEX_TRYLOCK_PI) return confirm_result(call, -EAGAIN);
    if (!replace(word, *value, *value | FUTEX_WAITERS)) continue;

    const std::uint64_t flags = (call.integer(1) & ~FUTEX_CMD_MASK) |
                                (operation == FUTEX_LOCK_PI ? FUTEX_CLOCK_REALTIME : 0);
    call.real = {word, FUTEX_WAIT_BITSET | flags, *value | FUTEX_WAITERS, call.arguments[3],
                 0,    FUTEX_BITSET_MATCH_ANY};
    const long result = share_result(call, perform(call));
    // After a handler the kernel always tries again.
    if (result == -EINTR || result == kRestart) return kNotStarted;
    if (result != 0 && result != -EAGAIN) return result;
  }
}

long unlock(Call& call, std::uint32_t tid) {
  const std::optional<std::uint32_t> value = load<std::uint32_t>(call.arguments[0]);
  if (!value) return -EFAULT;
  if ((*value & FUTEX_TID_MASK) != tid) return -EPERM;
  store(call.arguments[0], std::uint32_t{0});
  wake_all(call.replica, call.arguments[0]);
  return 0;
}

}  // namespace

template <>
long handle<"priority_futex">(Call& call) {
  const auto tid = static_cast<std::uint32_t>(call.replica.tid);
  const int operation = call.integer(1) & FUTEX_CMD_MASK;
  if (call.arguments[0] % sizeof(std::uint32_t) != 0) return share_result(call, -EINVAL);
  return operation == FUTEX_UNLOCK_PI ? confirm_result(call, unlock(call, tid))
                                      : lock(call, tid, operation);
}

}  // namespace variants

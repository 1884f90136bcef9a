#include "variants/calls/futex.h"

#include <linux/futex.h>

#include <climits>

#include "interpose/program_memory.h"

namespace variants {
namespace {

using interpose::load;

bool replace(Address word, std::uint32_t expected, std::uint32_t desired) {
  return mvx_compare_exchange(word, expected, desired) == expected;
}

void wake_all(const Replica& replica, Address word) {
  if (replica.follows()) return;
  sys(SYS_futex, word, FUTEX_WAKE, INT_MAX);
  sys(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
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
    if (result == -EINTR || result == interpose::kRestart) return interpose::kNotStarted;
    if (result != 0 && result != -EAGAIN) return result;
  }
}

long unlock(Call& call, std::uint32_t tid) {
  const std::optional<std::uint32_t> value = load<std::uint32_t>(call.arguments[0]);
  if (!value) return -EFAULT;
  if ((*value & FUTEX_TID_MASK) != tid) return -EPERM;
  interpose::store(call.arguments[0], std::uint32_t{0});
  wake_all(call.replica, call.arguments[0]);
  return 0;
}

void mark_owner_dead(const Replica& replica, Address word) {
  for (;;) {
    const std::uint32_t value = load<std::uint32_t>(word).value_or(0);
    if ((value & FUTEX_TID_MASK) != static_cast<std::uint32_t>(replica.tid)) return;
    const long found =
        mvx_compare_exchange(word, value, (value & FUTEX_WAITERS) | FUTEX_OWNER_DIED);
    if (found < 0) return;
    if (found == value) return wake_all(replica, word);
  }
}

}  // namespace

long handle_priority_futex(Call& call) {
  const auto tid = static_cast<std::uint32_t>(call.replica.tid);
  const int operation = call.integer(1) & FUTEX_CMD_MASK;
  if (call.arguments[0] % sizeof(std::uint32_t) != 0) return share_result(call, -EINVAL);
  return operation == FUTEX_UNLOCK_PI ? confirm_result(call, unlock(call, tid))
                                      : lock(call, tid, operation);
}

void release_robust_mutexes(Replica& replica) {
  if (replica.thread.robust_list == 0) return;
  for_each_robust_mutex(replica.thread, [&](Address word) { mark_owner_dead(replica, word); });
  // The list's memory may be reused as soon as the tid is cleared.
  if (replica.leads()) sys(SYS_set_robust_list, nullptr, sizeof(robust_list_head));
}

void release_robust_mutexes_of_process(Replica& replica) {
  // A lone leader's other threads are still running, and its kernel will see to it.
  if (replica.alone()) return;
  const Locked locked(replica);
  for_each_sibling(replica, release_robust_mutexes);
}

void clear_thread_id(const Replica& replica) {
  const Address word = replica.thread.clear_tid;
  if (interpose::store(word, 0) && replica.leads()) sys(SYS_futex, word, FUTEX_WAKE, 1);
}

}  // namespace variants

#include "variants/engine/robust_mutexes.h"

#include <climits>
#include <utility>

#include "variants/engine/partial_output.h"

namespace variants {

namespace {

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

void wake_all(const Replica& replica, Address word) {
  if (replica.follows()) return;
  sys(SYS_futex, word, FUTEX_WAKE, INT_MAX);
  sys(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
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
  const Address word = std::exchange(replica.thread.clear_tid, 0);
  if (store(word, 0) && replica.leads()) sys(SYS_futex, word, FUTEX_WAKE, 1);
  if (replica.leads() && replica.thread.process->borrows_memory)
    sys(SYS_set_tid_address, &replica.thread.alive);
}

void record_cleared_thread_ids(Replica& replica) {
  for (std::size_t i = 0; i < interpose::thread_count(); ++i) {
    Thread& other = interpose::thread_at(i);
    if (other.alive == 0 || other.clear_tid == 0 || other.process == replica.thread.process ||
        !other.process->borrows_memory || load<int>(other.clear_tid) != 0)
      continue;
    record_with_address<frames::Stored>(replica, other.clear_tid, sizeof(int));
  }
}

}  // namespace variants

// What the kernel would write to the program's memory when a thread ends. That would not be in any
// order with the turn, so the monitor does it itself.
#pragma once

#include <linux/futex.h>

#include "interpose/program_memory.h"
#include "variants/state/replica.h"

namespace variants {

// Calls `visit` with the futex word of each robust mutex that the thread holds or is about to.
template <typename Visit>
void for_each_robust_mutex(const Thread& thread, Visit visit) {
  constexpr int kMaxRobustMutexes = 2048;
  const auto head = load<robust_list_head>(thread.robust_list);
  if (!head) return;
  // The low bit of a link marks a mutex with priority inheritance.
  const auto target = [](const void* link) { return address_of(link) & ~Address{1}; };
  Address entry = target(head->list.next);
  for (int i = 0; entry != thread.robust_list && entry != 0 && i < kMaxRobustMutexes; ++i) {
    const auto link = load<robust_list>(entry);
    visit(entry + head->futex_offset);
    entry = link ? target(link->next) : 0;
  }
  if (head->list_op_pending != nullptr) visit(target(head->list_op_pending) + head->futex_offset);
}

// Marks the robust mutexes of the thread, or of all in its process, as having lost their owner.
void release_robust_mutexes(Replica& replica);
void release_robust_mutexes_of_process(Replica& replica);
void clear_thread_id(const Replica& replica);

// A process that shares its memory with another can be killed alone. Then the leader's kernel has
// to clear its tid, and those that are left tell their followers after a call.
inline constinit bool may_have_cleared_thread_ids = false;
void record_cleared_thread_ids(Replica& replica);

// Wakes all who wait on the futex word, privately or not. A follower's threads never really wait.
void wake_all(const Replica& replica, Address word);

}  // namespace variants

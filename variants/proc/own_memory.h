// A process's access to its own memory through the kernel: /proc/self/mem, process_vm_readv and
// process_vm_writev. The real call would reach only the leader's, so each variant copies for
// itself.
#pragma once

#include "variants/engine/stages.h"

namespace variants {

long open_own_memory(Call& call, int flags);

inline constinit bool has_opened_own_memory = false;

// These are for a call that may be on such a descriptor.
[[gnu::noinline]] void spell_position_as_leader(Call& call);
[[gnu::noinline]] std::optional<long> access_own_memory(Call& call);
bool is_on_own_memory(const Call& call);

// The descriptors of a child are for its parent's memory.
void forget_own_memory(const Replica& child);

struct OwnMemoryHooks {
  static void on(stage::Entered&, AnyCall auto& call) {
    if (call.follows() && may_apply(call)) spell_position_as_leader(call);
  }
  static void on(stage::Intercepting& at, AnyCall auto& call) {
    if (!may_apply(call)) return;
    if (const std::optional<long> result = access_own_memory(call)) at.answer(*result);
  }
  // What it writes stays in the process.
  static void on(stage::BytesDiffer& at, Call& call) {
    at.is_done = at.what.outgoing && may_apply(call) && is_on_own_memory(call);
  }
  static void on(stage::Forked&, Replica& child) {
    if (has_opened_own_memory) forget_own_memory(child);
  }

 private:
  static bool may_apply(const AnyCall auto& call) {
    using enum Action;
    return call.description.does(kRead, kReadAt, kWrite, kSeek) && unlikely(has_opened_own_memory);
  }
};

}  // namespace variants

#include "variants/sharing/eligibility.h"

#include <sys/mman.h>

#include <algorithm>

#include "variants/engine/input_buffers.h"
#include "variants/engine/partial_output.h"
#include "variants/memory/access_limits.h"
#include "variants/memory/write_watch.h"

namespace variants {
namespace {

bool is_shared(Address start, std::size_t size = 1) {
  return size != 0 && start < interpose::kAddressLimit &&
         !interpose::address_map()
              .with_tags({start, start + std::min(size, interpose::kAddressLimit)})
              .empty();
}

// A protected page would hide from the monitor what such an argument points to.
bool is_indirect(Argument argument) {
  using enum syscalls::Kind;
  return argument.is(kStringArray) || argument.is(kMessageIn) || argument.is(kMessagesIn) ||
         argument.is(kMessageOut) || argument.is(kMessagesOut);
}

}  // namespace

bool can_run_detached(const Replica& replica) {
  const Thread& thread = replica.thread;
  // Threads have their protections in common, and the tools look at any memory.
  if (replica.process->thread_count != 1 || replica.process->threads_leaving != 0 ||
      thread.process->borrows_memory || settings().relaxed || settings().tools.has_any() ||
      the_variant.has_other_build_following() || has_trapped_mirrors)
    return false;
  // The monitor has to be able to build a signal's frame.
  if (is_shared(thread.registers.rsp - 1) ||
      is_shared(thread.signals.stack.base, thread.signals.stack.size))
    return false;
  // Mappings do not change while it is detached. A breakpoint in shared code would stop others too.
  return access_is_limited ||
         std::ranges::none_of(interpose::address_map().with_tags(),
                              [](const interpose::Mapping& mapping) {
                                return !mapping.attributes.shared ||
                                       (mapping.attributes.protection & PROT_EXEC) != 0;
                              });
}

bool may_use_shared_memory(const Call& call) {
  using syscalls::Family;
  const Description& row = call.description;
  const Family family = syscalls::find_syscall(call.number).family;
  if (family == Family::kMemory) {
    const bool is_private = (call.integer(3) & (MAP_ANONYMOUS | MAP_SHARED)) == MAP_ANONYMOUS;
    return (row.does(Action::kMap) && !is_private) ||
           (row.does(Action::kRemap) && (call.integer(3) & MREMAP_FIXED) != 0) ||
           !row.arguments[0].is(syscalls::Kind::kAddress) || !row.has(syscalls::kQuick) ||
           is_shared(call.arguments[0], row.used.contains(1) ? call.arguments[1] : 1);
  }
  if (row.where != syscalls::Where::kLeader && !row.does(Action::kSigreturn, Action::kFutex))
    return true;
  bool is_used = std::ranges::any_of(row.arguments, is_indirect);
  const auto look_at = [&](Address start, std::size_t size) { is_used |= is_shared(start, size); };
  for (const int i : row.in_memory) {
    const Argument argument = row.arguments[i];
    const bool is_vector =
        argument.is(syscalls::Kind::kDataVector) || argument.is(syscalls::Kind::kOutVector);
    look_at(call.arguments[i], is_vector ? call.amount_for(argument) * sizeof(iovec) : 1);
  }
  for_each_input_buffer(call, look_at);
  for_each_output_buffer(call, UINT64_MAX, look_at);
  return is_used;
}

}  // namespace variants

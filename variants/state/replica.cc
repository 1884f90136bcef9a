#include "variants/state/replica.h"

#include <sys/mman.h>

#include <new>

namespace variants {

static_assert(sizeof(Replica) <= sizeof(Thread::handler_state));

Replica::Replica(Thread& owner, std::uint32_t slot, ReplicaProcess* shared,
                 const ThreadVariables& variables)
    : ThreadVariables(variables),
      thread(owner),
      process(shared != nullptr ? shared : &own_process_),
      ring(slot),
      slot_(slot),
      counters_(&the_variant.arena().slot(the_variant.id(), slot)) {
  own_process_.slot = slot;
  own_process_.first = this;
}

Replica& Replica::create(Thread& thread, Role role, std::uint32_t slot, ReplicaProcess* process,
                         const ThreadVariables& variables) {
  thread.prompt = role == Role::kAlone;
  Replica& replica = *new (thread.handler_state) Replica(thread, slot, process, variables);
  replica.set_role(role);
  return replica;
}

void Replica::set_role(Role role) {
  role_ = role;
  const protocol::Run& run = the_variant.run();
  is_crossbuild_ = (run.crossbuild_variants >> the_variant.id() & 1) != 0 &&
                   (runs_own_build || !run.descents[the_variant.id()].switches_at_exec);
}

std::span<std::byte> Replica::map_scratch() const {
  const long start = interpose::map_own_memory(
      thread.attachment() + protocol::kMaxRingSize, kScratchSize, PROT_READ | PROT_WRITE,
      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED);
  if (failed(start)) fail("no memory for the monitor");
  return {reinterpret_cast<std::byte*>(start), kScratchSize};
}

void Replica::drop_scratch() const {
  sys(SYS_munmap, thread.attachment() + protocol::kMaxRingSize, kScratchSize);
}

}  // namespace variants

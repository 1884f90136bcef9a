// Servers read the clock several times for each request, so the leader avoids the kernel if it can.
#include "interpose/kernel_vdso.h"
#include "rdtsc/traps.h"
#include "variants/calls/handlers.h"

namespace variants {

[[gnu::flatten]] long handle_clock(Call& call) {
  const bool can_read = call.replica.leads() && !call.answer && !call.awaits_plugins &&
                        (call.thread().instruction_traps & rdtsc::kCounterTrap) == 0;
  const std::optional<long> result =
      can_read ? interpose::read_clock(call.number, call.real) : std::nullopt;
  return conclude(call, result ? *result : apart<perform>(call));
}

}  // namespace variants

#include "variants/triage/inspection.h"

#include "interpose/traps.h"
#include "variants/report/evidence.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

static_assert(protocol::kInspectionCookie == interpose::kInspectionCookie);

// Nothing can be mapped there.
constexpr Address kTrapAddress = 0x7f1;

// The one that the trap stands in for, or 0.
MVX_PER_THREAD PerThread<Address> return_addresses;

// The thread may hold the lock, so this does without. At worst, the list of modules is stale.
void send_place(const Replica& replica, const interpose::Registers& registers,
                bool is_interrupted) {
  protocol::Evidence evidence = evidence_at(registers);
  evidence.is_interrupted = is_interrupted;
  send(replica, make_message(replica, Topic::kInspected),
       ScopedDescriptor(write_evidence(evidence, stack_to_copy(registers))).get());
}

}  // namespace

void InspectionHooks::on(stage::Event& at, Replica& replica) {
  Thread& thread = replica.thread;
  at.is_done = thread.event == interpose::Event::kFault && thread.registers.rip == kTrapAddress &&
               return_addresses.of(replica) != 0;
  if (!at.is_done) return;
  thread.registers.rip = std::exchange(return_addresses.of(replica), 0);
  send_place(replica, thread.registers, false);
}

}  // namespace variants

void interpose::inspect(Thread& thread, const Registers& registers, bool in_monitor) {
  using namespace variants;
  const Replica& replica = Replica::of(thread);
  if (!settings().reports_crashes || return_addresses.of(replica) != 0) return;
  const auto [slot, return_address] = the_variant.run().inspection;
  // The function may have returned since the coordinator has looked.
  if (slot < registers.rsp || load<Address>(slot) != return_address)
    return send_place(replica, registers, !in_monitor);
  return_addresses.of(replica) = return_address;
  store(slot, kTrapAddress);
}

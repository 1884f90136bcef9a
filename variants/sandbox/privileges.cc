#include "variants/sandbox/privileges.h"

#include <linux/seccomp.h>

#include <utility>

#include "variants/order/slots.h"
#include "variants/report/history.h"
#include "variants/state/channel.h"
#include "variants/state/payload_cache.h"
#include "variants/state/shared_memory.h"

namespace variants {
namespace {

// Whether it does so for good.
bool gives_up_privileges(const Call& call) {
  const Description& row = call.description;
  const int first = call.integer(0);
  // One that leaves the real id alone can be undone, and servers make those for each request.
  if (row.does(Action::kSetUser)) return first != -1 && first != 0 && sys(SYS_getuid) == 0;
  if (row.handler == "seccomp") {
    return first == SECCOMP_SET_MODE_STRICT ||
           (first == SECCOMP_SET_MODE_FILTER && call.arguments[2] != 0);
  }
  return row.has(syscalls::kChangesContext);
}

// The slots of ended threads may have gone to other processes since, so this erases all of the file
// but the rings that are still in use.
void erase_rings_of_ended_threads(const Replica& replica) {
  while (replica.process->threads_leaving != 0) sys(SYS_sched_yield);
  const protocol::Arena& arena = the_variant.arena();
  const std::uint32_t end = arena.slots_used();
  std::uint32_t first = 0;
  const auto erase_up_to = [&](std::uint32_t slot) {
    for (const auto offset_of :
         {protocol::Geometry::ring_offset, protocol::RingPlace::spill_offset}) {
      sys(SYS_fallocate, file_of_rings(replica), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
          offset_of(first), offset_of(slot) - offset_of(first));
    }
    first = slot + 1;
  };
  for (std::uint32_t slot = 0; slot < end; ++slot) {
    const protocol::RingSlot& ring = arena.ring(slot);
    if (ring.ring_file != replica.ring_slot().ring_file) continue;
    wait_until_unused(slot);
    if (ring.state != protocol::SlotState::kRetired) erase_up_to(slot);
  }
  erase_up_to(end);
}

}  // namespace

void prepare_for_fewer_privileges(Call& call) {
  Replica& replica = call.replica;
  if (replica.follows()) {
    if (gives_up_privileges(call)) forget_inputs();
    return;
  }
  if (call.description.does(Action::kSetDumpable) && call.arguments[1] == 0) {
    Message message = make_message(replica, Topic::kNotice);
    message.notice = protocol::Notice::kNotDumpable;
    ask(replica, message);
  }
  if (replica.hidden()[Hidden::kRings] < 0 || !gives_up_privileges(call)) return;
  erase_cache(replica);
  replica.writer.erase();
  erase_rings_of_ended_threads(replica);
}

}  // namespace variants

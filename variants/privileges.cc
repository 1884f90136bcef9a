#include "variants/privileges.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>

#include <utility>

#include "interpose/lock.h"
#include "variants/channel.h"
#include "variants/slots.h"

namespace variants {
namespace {

using interpose::Hidden;

int fetch_rings(const Replica& replica, std::uint32_t slot) {
  protocol::Message request = make_message(replica, protocol::Topic::kFetchRings);
  request.slot = slot;
  return Answer(request).take();
}

bool gives_up_privileges(const Call& call) {
  switch (call.number) {
    case SYS_setuid:
    case SYS_setreuid:
    case SYS_setresuid:
      // One that leaves the real id alone can be undone, and servers make those for each request.
      return call.integer(0) != -1 && call.integer(0) != 0 && sys(SYS_getuid) == 0;
    case SYS_seccomp:
      return call.integer(0) == SECCOMP_SET_MODE_STRICT ||
             (call.integer(0) == SECCOMP_SET_MODE_FILTER && call.arguments[2] != 0);
    case SYS_prctl:
      return call.integer(0) == PR_SET_SECCOMP;
    default:
      return call.number == SYS_landlock_restrict_self || call.number == SYS_capset;
  }
}

// Their slots may have gone to other processes since, so this goes by what is still in use.
void erase_rings_of_ended_threads(const Replica& replica) {
  while (replica.process->threads_leaving != 0) sys(SYS_sched_yield);
  const protocol::Arena& arena = the_variant.arena();
  const std::uint32_t end = arena.slots_used();
  std::uint32_t first = 0;
  const auto erase_up_to = [&](std::uint32_t slot) {
    const std::size_t start = protocol::Geometry::ring_offset(std::exchange(first, slot + 1));
    sys(SYS_fallocate, file_of_rings(replica), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start,
        protocol::Geometry::ring_offset(slot) - start);
  };
  for (std::uint32_t slot = 0; slot < end; ++slot) {
    const protocol::RingSlot& ring = arena.ring(slot);
    if (ring.ring_file != replica.ring_slot().ring_file) continue;
    wait_until_unused(slot);
    if (ring.state != protocol::SlotState::kRetired) erase_up_to(slot);
  }
  erase_up_to(end);
}

// A follower keeps each thread's last inputs for a report. Those of threads that have ended, or
// that a fork has left behind, are still there too.
void forget_inputs() {
  for (std::size_t i = 0; i < interpose::thread_count(); ++i)
    Replica::of(interpose::thread_at(i)).inputs = {};
}

}  // namespace

int make_rings_for_child(const Replica& parent, std::uint32_t slot) {
  const bool needs_rings = parent.records() || the_variant.run().tools.tracing.is_on;
  return needs_rings ? fetch_rings(parent, slot) : -1;
}

void leave_parents_rings(const Replica& child, int made) {
  interpose::HiddenDescriptors& hidden = child.thread.process->hidden;
  // The two have all their descriptors in common anyway.
  if ((child.birth.flags & CLONE_FILES) != 0) return;
  if (child.follows()) {
    hidden.hide(Hidden::kRings,
                child.counters().is_replayed ? -1 : fetch_rings(child, child.slot()));
  } else if (made >= 0 || (child.alone() && !the_variant.run().tools.tracing.is_on)) {
    hidden.hide(Hidden::kRings, made);
  }
}

int file_of_rings(const Replica& replica) {
  interpose::HiddenDescriptors& hidden = replica.thread.process->hidden;
  if (hidden[Hidden::kRings] >= 0) return hidden[Hidden::kRings];
  // The process has been made from the recording, and has just caught up.
  interpose::the_lock.lock();
  if (hidden[Hidden::kRings] < 0) hidden.hide(Hidden::kRings, fetch_rings(replica, replica.slot()));
  interpose::the_lock.unlock();
  return hidden[Hidden::kRings];
}

void prepare_for_fewer_privileges(Call& call) {
  Replica& replica = call.replica;
  if (replica.follows()) {
    if (gives_up_privileges(call)) forget_inputs();
    return;
  }
  if (call.number == SYS_prctl && call.integer(0) == PR_SET_DUMPABLE && call.arguments[1] == 0) {
    protocol::Message message = make_message(replica, protocol::Topic::kNotice);
    message.notice = protocol::Notice::kNotDumpable;
    ask(replica, message);
  }
  if (replica.thread.process->hidden[Hidden::kRings] < 0 || !gives_up_privileges(call)) return;
  replica.producer().erase();
  erase_rings_of_ended_threads(replica);
}

}  // namespace variants

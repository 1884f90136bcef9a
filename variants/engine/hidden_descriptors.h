// Keeping the monitor's own descriptors out of the program's sight, and out of its way.
#pragma once

#include <sys/stat.h>

#include "variants/engine/buffers.h"
#include "variants/engine/call.h"

namespace variants {

// Tells other processes which of them is the program's executable. Needs the lock.
inline void publish_executable(const Replica& replica) {
  if (the_variant.run().leader != the_variant.id()) return;
  protocol::RingSlot& process = replica.process_slot();
  process.executable_descriptor = replica.hidden()[Hidden::kExecutable];
  struct stat status{};
  sys(SYS_fstat, process.executable_descriptor.load(), &status);
  process.executable = {status.st_dev, status.st_ino};
}

[[gnu::noinline]] inline void move_hidden_descriptors(const Replica& replica, int descriptor) {
  const Locked locked(replica);
  replica.hidden().make_room(descriptor);
  publish_executable(replica);
}

// Moves them if the program has got, or is about to get, a number that is near theirs.
inline void make_room_for(const Replica& replica, int descriptor) {
  if (replica.leads() && unlikely(replica.hidden().crowded_by(descriptor)))
    move_hidden_descriptors(replica, descriptor);
}

void make_room_for_new_descriptors(const AnyCall auto& call, long result) {
  if (unlikely(call.description.has(syscalls::kReturnsDescriptor)) && result >= 0) {
    make_room_for(call.replica, static_cast<int>(result));
  } else if (unlikely(receives_messages(call.description))) {
    for_each_passed_descriptor(call, result, [&](int got) { make_room_for(call.replica, got); });
  }
}

// This number is never open, and unlike -1 it has no meaning of its own.
inline constexpr int kClosedDescriptor = INT32_MAX;

void hide_own_descriptors(AnyCall auto& call) {
  call.for_each(call.row().descriptors, [&](int i) {
    if (unlikely(call.replica.hidden().contains(static_cast<int>(call.real[i]))) &&
        !call.for_loader)
      call.real[i] = kClosedDescriptor;
  });
}

}  // namespace variants

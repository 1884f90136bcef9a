#include "variants/recording/takeover.h"

#include "variants/engine/reading.h"

namespace variants {

void RecordedTakeoverHooks::on(stage::Reporting& at, const Call& call) {
  Replica& replica = call.replica;
  const bool may_be_taken_over =
      settings().failover && settings().behaviours.has(protocol::Behaviour::kHandovers);
  // Whoever has asked for a debugger wants to see this place.
  if (at.message.topic != Topic::kSurvived || replica.ring == replica.slot() ||
      !may_be_taken_over || settings().breakpoint.kind == protocol::Breakpoint::Kind::kAtDivergence)
    return;
  // A leader that is replaced gets no further than the call's input. The thread then parks while it
  // waits for more.
  for (replica.reader.reread({});; replica.reader.pop()) {
    const Frame* frame = await_frame_or_end(replica);
    if (frame == nullptr || !frame->is<frames::Input, frames::Announced>()) return;
  }
}

}  // namespace variants

// What a recorded program writes to the stdout and stderr that it was started with. The leader adds
// it to its ring as notes, so that a replay can print it, in order, without knowing any call.
#pragma once

#include "variants/engine/stages.h"

namespace variants {

// Which of mvx's own descriptors this one is the same as, or 0.
[[gnu::noinline]] int standard_stream_of(const Replica& replica, int descriptor);
// After a call that has sent `size` bytes to its first argument.
[[gnu::noinline]] void note_output(const Call& call, std::size_t size);

struct TranscriptHooks {
  static bool sees_every_call(const Replica&) { return the_variant.run().is_recorded; }

  // What splice moves could not be added, so the program is made to fall back on write.
  static void on(stage::Performing& at, AnyCall auto& call) {
    if (call.description.does(Action::kSplice) && call.description.fallback.value != 0 &&
        standard_stream_of(call.replica, call.value_of(syscalls::Purpose::kTarget)) != 0)
      at.answer(-call.description.fallback.value);
  }

  static void on(stage::Completed& at, AnyCall auto& call) {
    if (call.description.does(Action::kWrite, Action::kSendFile) && at.returned > 0 &&
        !call.was_answered)
      note_output(call, at.returned);
  }
};

}  // namespace variants

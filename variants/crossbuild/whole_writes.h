// Data that differs in a call which is compared as a whole: a datagram, a write at a position, or
// any write of a copy's. Rules apply to it as they do to a stream.
#pragma once

#include "variants/engine/stages.h"

namespace variants {

struct WholeWriteHooks {
  static bool sees_every_call(const Replica&) {
    return settings().has_other_builds || settings().continues;
  }

  static void on(stage::DataDiffers& at, Call& call);
  static void on(stage::Announced&, AnyCall auto& call) {
    if (call.follows() && unlikely(call.has_other_data)) judge(call);
  }
  static void on(stage::Concluded& at, AnyCall auto& call) {
    if (call.follows() && unlikely(call.has_other_data)) at.returned = conclude(call, at.returned);
  }
  static void on(stage::Exited&, Replica& replica);

 private:
  [[gnu::noinline]] static void judge(Call& call);
  [[gnu::noinline]] static long conclude(Call& call, long result);
};

}  // namespace variants

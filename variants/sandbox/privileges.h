// Keeping a process that gives up privileges out of its own past. The program may have erased what
// it has read with them, so the same is done to its rings, once the followers have read those.
#pragma once

#include "variants/engine/stages.h"

namespace variants {

[[gnu::noinline]] void prepare_for_fewer_privileges(Call& call);

struct PrivilegeHooks {
  static void on(stage::Handling&, AnyCall auto& call) {
    using enum Action;
    if (unlikely(
            call.description.does(kSetUser, kSetCapabilities, kSetDumpable, kSeccomp, kLandlock)))
      prepare_for_fewer_privileges(call);
  }
};

}  // namespace variants

// What the monitor did before each entry of protocol/behaviours.h. The replay of a recording that
// lacks one has to do the same again, or it would misread the frames or find new differences. No
// other code knows of this.
#pragma once

#include "interpose/address_space.h"
#include "variants/descriptors/own_pipes.h"
#include "variants/engine/exchange.h"
#include "variants/engine/stages.h"
#include "variants/instructions/instructions.h"
#include "variants/memory/write_watch.h"
#include "variants/quirks/stale_pointers.h"
#include "variants/recording/old_preemption.h"

namespace variants {

struct OldBehaviourHooks {
  static bool sees_every_call(const Replica&) {
    return settings().behaviours != protocol::Behaviours::all();
  }

  static void on(stage::ProgramStarting&, Call&) {
    syscalls::lacks_later_rows = lacks(protocol::Behaviour::kLaterRows);
    interpose::prefers_quiet_addresses = !lacks(protocol::Behaviour::kQuietAddresses);
    if (lacks(protocol::Behaviour::kMappedStores)) never_watch_mappings();
    if (lacks(protocol::Behaviour::kStrictPointers)) {
      trust_own_pipes();
      expect_stale_pointers();
    }
  }

  static void on(stage::Event& at, Replica& replica) {
    if (lacks(protocol::Behaviour::kExactPreemption) && is_from_timer(replica.thread) &&
        !replica.is_crossbuild())
      at.is_done = follow_old_preemption(replica);
  }
  // These calls were refused, so their records have nothing but the error.
  static void on(stage::Intercepting& at, Call& call) {
    if (call.description.does(Action::kSeccomp, Action::kLandlock) &&
        lacks(protocol::Behaviour::kSandboxes))
      at.answer(share_result(call, 0));
  }

  static void on(stage::Completed&, Call& call) {
    if (call.description.does(Action::kSetCounterMode) &&
        lacks(protocol::Behaviour::kCounterFaults))
      counter_mode(call.replica).faults = false;
  }

 private:
  static bool lacks(protocol::Behaviour behaviour) { return !settings().behaviours.has(behaviour); }
};

}  // namespace variants

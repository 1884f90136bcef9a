// `--inject`. The leader decides, and marks the record, so followers need not know the rules.
#pragma once

#include "variants/engine/stages.h"

namespace variants {

[[gnu::noinline]] void inject_fault(Call& call);
// In all variants, in place of the handler.
[[gnu::noinline]] long fail_as_injected(Call& call);
// What a call with that error returns, once it has done what it does even then.
long result_of_failure(Call& call, long error);

struct InjectionHooks {
  // Plugins give errors in the same way, and a replay has the records of both.
  static bool sees_every_call(const Replica&) {
    return settings().tools.injections.count != 0 || settings().tools.has_plugins ||
           settings().is_replay;
  }

  static void on(stage::Admitting&, AnyCall auto& call) {
    if (call.leads() && unlikely(settings().tools.injections.count != 0)) inject_fault(call);
  }

  static void on(stage::Intercepting& at, AnyCall auto& call) {
    if (unlikely(call.is_marked(protocol::kInjected))) at.answer(fail_as_injected(call));
  }
};

}  // namespace variants

// `--inject`. The leader decides, and marks the record, so followers need not know the rules.
#pragma once

#include "variants/engine/stages.h"

namespace variants {

struct InjectionHooks {
  static bool sees_every_call() { return settings().tools.injections.count != 0; }

  static void on(stage::Admitting&, Call& call);
  // This also serves the errors that plugins give, and a replay, which has neither.
  static void on(stage::Intercepting& at, Call& call);
};

// What a call with that error returns, once it has done what it does even then.
[[gnu::noinline]] long result_of_failure(Call& call, long error);

}  // namespace variants

// `--inject`. The leader decides, and marks the record, so followers need not know the rules.
#pragma once

#include "variants/call.h"

namespace variants {

// Before the call is announced.
void inject_fault(Call& call);

inline bool is_injected(const Call& call) {
  return ((call.detail | call.leaders_detail) & protocol::kInjected) != 0;
}

// In all variants, in place of the call's handler.
long fail_as_injected(Call& call);
// What a call with that error returns, once it has done what it does even then.
long result_of_failure(Call& call, long error);

}  // namespace variants

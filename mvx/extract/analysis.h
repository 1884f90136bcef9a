// From a program's files to its flow policy.
#pragma once

#include "mvx/extract/libraries.h"
#include "mvx/flow/policy.h"

namespace mvx::extract {

// The policy has the one executable. Throws if that has no entry point.
flow::Policy derive_policy(const Program& program);

}  // namespace mvx::extract

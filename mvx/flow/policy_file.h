// The text of a policy file. docs/flow.md describes it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "mvx/flow/policy.h"

namespace mvx::flow {

inline constexpr std::size_t kMaxPolicySize = 16 << 20;

// Throws an Error that names the cause.
Policy parse_policy(std::string_view text);
std::string policy_text(const Policy& policy);

}  // namespace mvx::flow

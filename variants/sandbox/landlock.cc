// A program's own use of Landlock. The leader's kernel enforces it. It binds paths, and the monitor
// has all that it needs by descriptor.
#include <linux/landlock.h>

#include <algorithm>

#include "variants/engine/pipeline.h"
#include "variants/sandbox/filters.h"

namespace variants {
namespace {

// The kernel reads no more of a rule than this. Debian 12's headers lack the one for a port.
std::size_t size_of_rule(int type) {
  constexpr int kNetworkPort = 2;
  if (type == LANDLOCK_RULE_PATH_BENEATH) return sizeof(landlock_path_beneath_attr);
  return type == kNetworkPort ? 2 * sizeof(std::uint64_t) : 0;
}

}  // namespace

template <>
long handle<"landlock_ruleset">(Call& call) {
  check_memory(call, {0}, call.arguments[0], std::min(call.arguments[1], kPageSize));
  return run_once(call);
}

template <>
long handle<"landlock_rule">(Call& call) {
  check_memory(call, {2}, call.arguments[2], size_of_rule(call.integer(1)));
  return run_once(call);
}

template <>
long handle<"landlock_restrict">(Call& call) {
  const long result = run_once(call);
  if (result == 0) sandbox_of(call.replica).has_landlock = true;
  return result;
}

}  // namespace variants

#include "variants/sandbox/landlock.h"

#include <linux/landlock.h>

#include <algorithm>

#include "variants/exchange.h"

namespace variants {
namespace {

// The kernel reads no more of a rule than this. Debian 12's headers lack the one for a port.
std::size_t size_of_rule(int type) {
  constexpr int kNetworkPort = 2;
  if (type == LANDLOCK_RULE_PATH_BENEATH) return sizeof(landlock_path_beneath_attr);
  return type == kNetworkPort ? 2 * sizeof(std::uint64_t) : 0;
}

}  // namespace

long handle_landlock(Call& call) {
  if (!the_variant.has(protocol::Behaviour::kSandboxes)) return share_result(call, 0);
  if (call.number == SYS_landlock_create_ruleset)
    check_memory(call, {0}, call.arguments[0], std::min(call.arguments[1], interpose::kPageSize));
  if (call.number == SYS_landlock_add_rule)
    check_memory(call, {2}, call.arguments[2], size_of_rule(call.integer(1)));
  const long result = run_once(call);
  if (call.number == SYS_landlock_restrict_self && result == 0)
    call.replica.sandbox.has_landlock = true;
  return result;
}

}  // namespace variants

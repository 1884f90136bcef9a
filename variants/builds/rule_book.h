// Looking up the user's rules.
//
// They are written with the first build as leader. While another leads and the first follows, each
// applies in reverse: what was skipped is answered, and the sides of a substitution swap.
#pragma once

#include <bitset>

#include "variants/builds/backlog.h"
#include "variants/call.h"

namespace variants {

using protocol::Rule;

bool roles_are_swapped();
void count_hit(const Rule& rule);
// By one more than its index, as a Holding or a Backlog names it.
const Rule* rule_numbered(std::uint8_t number);

struct StreamName {
  int descriptor;
  std::string_view name;
  bool is_peer;
};
// Returns a rule's number, or 0.
std::uint8_t find_policy(const StreamName& stream);
std::bitset<protocol::kMaxRules> find_substitutions(const StreamName& stream);
protocol::Policy policy_numbered(std::uint8_t number);

// The rule that lets the leader alone make this call. It may have to wait for the result.
const Rule* find_skip(Replica& replica, Backlog::Place place);
// The rule that lets the follower alone make it.
const Rule* find_answer(const Call& call);
// The number of the phase that begins with this call, or with kNoCall at the start.
std::uint8_t find_phase(std::uint64_t number);

}  // namespace variants

// Looking up the user's rules, and those that go by a descriptor in particular.
//
// They are written with the first build as leader. While another leads and the first follows, each
// applies in reverse: what was skipped is answered, and the sides of a substitution swap.
#pragma once

#include <bitset>
#include <span>
#include <string_view>

#include "variants/protocol/rules.h"
#include "variants/state/replica.h"

namespace variants {

using protocol::Rule;

using protocol::StreamName;

// Takes up the run's latest rules for this process, and returns their generation. The numbers of
// rules hold only within one.
std::uint32_t update_rules();

std::uint32_t rules_generation();
std::span<const Rule> rules();
inline std::uint8_t number_of(const Rule& rule) { return &rule - rules().data() + 1; }

// They are for followers of another build or, if there is none, for the copies.
bool follows_rules(const Replica& replica);
bool roles_are_swapped();
void count_hit(const Rule& rule);
// By one more than its index, as a Descriptor or a Backlog names it.
const Rule* rule_numbered(std::uint8_t number);

// Returns a rule's number, or 0.
std::uint8_t find_policy(const StreamName& stream);
std::bitset<protocol::kMaxRules> find_substitutions(const StreamName& stream);
protocol::Policy policy_numbered(std::uint8_t number);

}  // namespace variants

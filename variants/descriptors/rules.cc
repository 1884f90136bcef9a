#include "variants/descriptors/rules.h"

namespace variants {
namespace {

constinit std::uint32_t generation = 0;

}  // namespace

std::uint32_t update_rules() { return generation = the_variant.run().rules.generation; }

std::uint32_t rules_generation() { return generation; }

std::span<const Rule> rules() {
  const protocol::Rules::Set& set = the_variant.run().rules.set_of(generation);
  return std::span(set.storage).first(set.count);
}

bool follows_rules(const Replica& replica) {
  return replica.is_crossbuild() ||
         (settings().continues && the_variant.run().crossbuild_variants == 0);
}

bool roles_are_swapped() {
  return !the_variant.is_leader_of_first_build() &&
         (the_variant.run().first_build >> the_variant.id() & 1) != 0;
}

void count_hit(const Rule& rule) {
  the_variant.arena()
      .header(the_variant.id())
      .rule_hits[rule.counter]
      .fetch_add(1, std::memory_order_relaxed);
}

const Rule* rule_numbered(std::uint8_t number) {
  return number != 0 && number <= rules().size() ? &rules()[number - 1] : nullptr;
}

std::uint8_t find_policy(const StreamName& stream) {
  for (const Rule& rule : rules()) {
    if (rule.kind == Rule::Kind::kPolicy && rule.stream.matches(stream)) return number_of(rule);
  }
  return 0;
}

std::bitset<protocol::kMaxRules> find_substitutions(const StreamName& stream) {
  std::bitset<protocol::kMaxRules> found;
  for (const Rule& rule : rules()) {
    found[number_of(rule) - 1] =
        rule.kind == Rule::Kind::kSubstitute && rule.stream.matches(stream);
  }
  return found;
}

protocol::Policy policy_numbered(std::uint8_t number) {
  const Rule* rule = rule_numbered(number);
  return rule != nullptr ? rule->policy : protocol::Policy::kCompare;
}

}  // namespace variants

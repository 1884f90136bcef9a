#include "variants/descriptors/rules.h"

namespace variants {
namespace {

using protocol::StreamMatch;

bool names(const StreamMatch& match, const StreamName& stream) {
  if (match.kind == StreamMatch::Kind::kAll) return true;
  if (match.kind == StreamMatch::Kind::kDescriptor) return match.descriptor == stream.descriptor;
  return !stream.name.empty() && stream.is_peer == (match.kind == StreamMatch::Kind::kPeer) &&
         match.name.matches_whole(stream.name);
}

}  // namespace

bool roles_are_swapped() {
  const protocol::Run& run = the_variant.run();
  return (run.first_build >> run.leader & 1) == 0 && (run.first_build >> the_variant.id() & 1) != 0;
}

void count_hit(const Rule& rule) {
  the_variant.arena()
      .header(the_variant.id())
      .rule_hits[rule.counter]
      .fetch_add(1, std::memory_order_relaxed);
}

const Rule* rule_numbered(std::uint8_t number) {
  return number != 0 ? &rules()[number - 1] : nullptr;
}

std::uint8_t find_policy(const StreamName& stream) {
  for (const Rule& rule : rules()) {
    if (rule.kind == Rule::Kind::kPolicy && names(rule.stream, stream)) return number_of(rule);
  }
  return 0;
}

std::bitset<protocol::kMaxRules> find_substitutions(const StreamName& stream) {
  std::bitset<protocol::kMaxRules> found;
  for (const Rule& rule : rules()) {
    found[number_of(rule) - 1] = rule.kind == Rule::Kind::kSubstitute && names(rule.stream, stream);
  }
  return found;
}

protocol::Policy policy_numbered(std::uint8_t number) {
  return number != 0 ? rule_numbered(number)->policy : protocol::Policy::kCompare;
}

}  // namespace variants

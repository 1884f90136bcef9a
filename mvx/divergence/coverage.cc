#include "mvx/divergence/coverage.h"

#include "interpose/syscalls/questions.h"
#include "mvx/report/finding.h"

namespace mvx {
namespace {

using protocol::Rule;

bool matches(const protocol::CallMatch& match, const protocol::Entry& entry,
             const protocol::Name& path) {
  const interpose::syscalls::Description& row = description_of(entry);
  return match.matches(
      entry, [&](std::size_t i) { return significant_bits(row, i); },
      [&](std::size_t i) { return std::cmp_equal(i, *row.paths) ? path.data() : ""; });
}

// A policy for a file also lets one build open it alone.
bool is_ignored(std::span<const Rule> rules, const protocol::Entry& entry,
                const protocol::Name& path) {
  return description_of(entry).does(interpose::syscalls::Action::kOpen) &&
         suggest::Episode{}.is_covered_by(rules, {.name = path.data()});
}

}  // namespace

bool Occurrence::is_covered_by(std::span<const Rule> rules) const {
  const protocol::Divergence& it = divergence;
  if (!it.follows_rules) return false;
  if (it.kind == protocol::DivergenceKind::kData && episode.is_covered_by(rules, stream_of(it)))
    return true;
  const auto has = [&](auto wanted) { return std::ranges::any_of(rules, wanted); };
  const bool skips =
      is_ignored(rules, it.leader, it.leader_path) || has([&](const Rule& rule) {
        return rule.kind == Rule::Kind::kSkip && matches(rule.call, it.leader, it.leader_path);
      });
  const bool answers =
      is_ignored(rules, it.follower, it.follower_path) || has([&](const Rule& rule) {
        return rule.kind == Rule::Kind::kAnswer &&
               matches(rule.call, it.follower, it.follower_path);
      });
  if (it.extra != protocol::Extra::kUnknown)
    return (it.extra == protocol::Extra::kLeaders) != it.roles_swapped ? skips : answers;
  return it.kind != protocol::DivergenceKind::kData &&
         ((skips && answers) || has([&](const Rule& rule) {
            return rule.kind == Rule::Kind::kPair &&
                   matches(rule.from, it.leader, it.leader_path) &&
                   matches(rule.call, it.follower, it.follower_path);
          }));
}

}  // namespace mvx

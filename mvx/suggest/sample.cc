#include "mvx/suggest/sample.h"

#include <algorithm>

#include "mvx/base/text.h"

namespace mvx::suggest {
namespace {

using protocol::Comparison;
using protocol::Rule;

constexpr std::size_t kContext = 64;
constexpr std::size_t kLongest = 512;

std::string bytes_in(const Json& field) {
  const std::optional<std::string> bytes = hex_to_bytes(field.at("hex").get<std::string>());
  if (!bytes) throw Error("a sample is not hexadecimal");
  return *bytes;
}

bool substitute(Comparison& comparison, std::span<const Rule> rules, const Stream& stream) {
  for (std::size_t back = 0; back <= comparison.history; ++back) {
    for (const Rule& rule : rules) {
      if (rule.kind == Rule::Kind::kSubstitute && rule.stream.matches(stream.view()) &&
          comparison.substitute(rule.leaders, rule.followers, back).verdict ==
              protocol::Pattern::Match::Verdict::kYes)
        return true;
    }
  }
  return false;
}

}  // namespace

Sample Sample::of(const protocol::Hunk& hunk, std::int64_t growth) {
  const std::string_view before = hunk.before();
  const std::string_view after = hunk.leader.after().substr(0, kContext);
  return {std::string(before.substr(before.size() - std::min(before.size(), kContext))),
          std::string(hunk.leader.own().substr(0, kLongest)),
          std::string(hunk.follower.own().substr(0, kLongest)),
          {after.begin(), std::ranges::mismatch(after, hunk.follower.after()).in1},
          growth,
          false,
          std::max(hunk.leader.own().size(), hunk.follower.own().size()) > kLongest};
}

std::optional<Sample> Sample::of(std::string_view leaders, std::string_view followers) {
  Comparison comparison{{leaders}, {followers}};
  comparison.pass_agreement();
  if (comparison.is_at_end()) return std::nullopt;
  const protocol::Hunk hunk = comparison.pass_difference();
  return of(hunk, std::ssize(hunk.follower.after()) - std::ssize(hunk.leader.after()));
}

Json Sample::to_json() const {
  const auto field = [](const std::string& bytes) {
    return Json{{"text", quote(bytes)}, {"hex", bytes_to_hex(bytes)}};
  };
  return {{"before", field(before)}, {"leader", field(leaders)}, {"follower", field(followers)},
          {"after", field(after)},   {"growth", growth},         {"is_cut", is_cut}};
}

Sample Sample::from_json(const Json& json) {
  return {bytes_in(json.at("before")),
          bytes_in(json.at("leader")),
          bytes_in(json.at("follower")),
          bytes_in(json.at("after")),
          json.at("growth"),
          false,
          json.at("is_cut")};
}

Json Stream::to_json() const {
  return {
      {"descriptor", descriptor}, {"name", name}, {"is_peer", is_peer}, {"is_mapping", is_mapping}};
}

Stream Stream::from_json(const Json& json) {
  return {json.at("descriptor"), json.at("name"), json.at("is_peer"), json.at("is_mapping")};
}

Episode Episode::of(const Sample& sample) {
  return {sample.before + sample.leaders + sample.after,
          sample.before + sample.followers + sample.after, sample.before.size(),
          sample.before.size() + sample.leaders.size()};
}

bool Episode::is_covered_by(std::span<const Rule> rules, const Stream& stream) const {
  const auto policy = std::ranges::find_if(rules, [&](const Rule& rule) {
    return rule.kind == Rule::Kind::kPolicy && rule.stream.matches(stream.view());
  });
  if (policy != rules.end() && policy->policy != protocol::Policy::kCompare) return true;
  if (stream.is_mapping || leaders == followers) return false;
  for (Comparison comparison{{leaders}, {followers}};;) {
    comparison.extend_wildcards();
    comparison.pass_agreement();
    if (comparison.is_at_end() || comparison.leader.at > leaders_end) return true;
    if (substitute(comparison, rules, stream)) continue;
    // An earlier difference is another sample's concern.
    if (comparison.pass_difference().leader.end >=
        leaders_start + (leaders_end > leaders_start ? 1 : 0))
      return false;
  }
}

}  // namespace mvx::suggest

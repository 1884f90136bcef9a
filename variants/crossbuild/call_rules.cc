#include "variants/crossbuild/call_rules.h"

#include <array>
#include <climits>
#include <string_view>

namespace variants {

namespace {

using protocol::CallMatch;

bool matches(const CallMatch& match, const protocol::Entry& entry, auto path_of) {
  const auto bits_of = [&](std::size_t i) { return significant_bits(description_of(entry), i); };
  return match.matches(entry, bits_of, path_of);
}

bool matches(const CallMatch& match, const Record& record) {
  return matches(match, record.entry, [&](std::size_t i) { return record.path(i); });
}

bool matches(const CallMatch& match, const Call& call) {
  std::array<char, PATH_MAX> path;
  return matches(match, call.entry(), [&](std::size_t i) {
    return std::string_view(failed(interpose::copy_string(path, call.arguments[i])) ? ""
                                                                                    : path.data());
  });
}

}  // namespace

const Rule* find_skip(Replica& replica, Backlog::Place place) {
  const bool swapped = roles_are_swapped();
  Backlog& backlog = Backlog::of(replica);
  update_rules();
  for (const Rule& rule : rules()) {
    if (rule.kind != (swapped ? Rule::Kind::kAnswer : Rule::Kind::kSkip) ||
        !matches(rule.call, backlog.at(place)))
      continue;
    if (swapped || !rule.has_result || backlog.complete(replica, place).result == rule.result)
      return &rule;
  }
  return nullptr;
}

const Rule* find_answer(const Call& call) {
  const Rule::Kind kind = roles_are_swapped() ? Rule::Kind::kSkip : Rule::Kind::kAnswer;
  update_rules();
  for (const Rule& rule : rules()) {
    if (rule.kind == kind && matches(rule.call, call)) return &rule;
  }
  return nullptr;
}

const Rule* find_pair(const Call& call, const Record& leaders) {
  const bool swapped = roles_are_swapped();
  for (const Rule& rule : rules()) {
    if (rule.kind == Rule::Kind::kPair && matches(swapped ? rule.from : rule.call, call) &&
        matches(swapped ? rule.call : rule.from, leaders))
      return &rule;
  }
  return nullptr;
}

const Rule* phase_numbered(std::uint8_t number) {
  const Rule* rule = rule_numbered(number);
  return rule != nullptr && rule->kind == Rule::Kind::kPhase ? rule : nullptr;
}

std::uint8_t find_phase(std::uint64_t number) {
  update_rules();
  for (const Rule& rule : rules()) {
    if (rule.kind == Rule::Kind::kPhase && rule.from.number == number) return number_of(rule);
  }
  return 0;
}

}  // namespace variants

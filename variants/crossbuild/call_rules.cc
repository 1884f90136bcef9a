#include "variants/crossbuild/call_rules.h"

#include <array>
#include <climits>
#include <string_view>

namespace variants {

namespace {

using protocol::CallMatch;

template <typename PathOf>
bool matches(const CallMatch& match, const protocol::Entry& entry, PathOf path_of) {
  if (match.number != entry.number) return false;
  const protocol::Pattern* pattern = match.paths.data();
  for (std::size_t i = 0; i < match.arguments.size(); ++i) {
    const CallMatch::Argument wanted = match.arguments[i];
    if (wanted.kind == CallMatch::Argument::Kind::kPath && !pattern++->matches_whole(path_of(i)))
      return false;
    const syscalls::Kind kind = description_of(entry).arguments[i].kind;
    const bool wide = kind == syscalls::Kind::kLong || kind >= syscalls::Kind::kLength ||
                      kind == syscalls::Kind::kAddress;
    const std::uint64_t difference =
        (entry.arguments[i] ^ wanted.number) & (wide ? UINT64_MAX : UINT32_MAX);
    if (wanted.kind == CallMatch::Argument::Kind::kNumber && difference != 0) return false;
  }
  return true;
}

}  // namespace

const Rule* find_skip(Replica& replica, Backlog::Place place) {
  const bool swapped = roles_are_swapped();
  Backlog& backlog = Backlog::of(replica);
  for (const Rule& rule : rules()) {
    if (rule.kind != (swapped ? Rule::Kind::kAnswer : Rule::Kind::kSkip) ||
        !matches(rule.call, backlog.at(place).entry,
                 [&](std::size_t i) { return backlog.at(place).path(i); })) {
      continue;
    }
    if (swapped || !rule.has_result || backlog.complete(replica, place).result == rule.result)
      return &rule;
  }
  return nullptr;
}

const Rule* find_answer(const Call& call) {
  std::array<char, PATH_MAX> path;
  const auto path_of = [&](std::size_t i) {
    return std::string_view(failed(interpose::copy_string(path, call.arguments[i])) ? ""
                                                                                    : path.data());
  };
  const Rule::Kind kind = roles_are_swapped() ? Rule::Kind::kSkip : Rule::Kind::kAnswer;
  for (const Rule& rule : rules()) {
    if (rule.kind == kind && matches(rule.call, call.entry(), path_of)) return &rule;
  }
  return nullptr;
}

std::uint8_t find_phase(std::uint64_t number) {
  for (const Rule& rule : rules()) {
    if (rule.kind == Rule::Kind::kPhase && rule.from.number == number) return number_of(rule);
  }
  return 0;
}

}  // namespace variants

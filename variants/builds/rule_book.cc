#include "variants/builds/rule_book.h"

#include "interpose/program_memory.h"
#include "variants/builds/call_classes.h"

namespace variants {
namespace {

using protocol::CallMatch;
using protocol::StreamMatch;

std::span<const Rule> rules() { return the_variant.run().rules.all(); }

std::uint8_t number_of(const Rule& rule) { return &rule - rules().data() + 1; }

bool names(const StreamMatch& match, const StreamName& stream) {
  if (match.kind == StreamMatch::Kind::kAll) return true;
  if (match.kind == StreamMatch::Kind::kDescriptor) return match.descriptor == stream.descriptor;
  return !stream.name.empty() && stream.is_peer == (match.kind == StreamMatch::Kind::kPeer) &&
         match.name.matches_whole(stream.name);
}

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

const Rule* find_skip(Replica& replica, Backlog::Place place) {
  const bool swapped = roles_are_swapped();
  Backlog& backlog = replica.backlog;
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

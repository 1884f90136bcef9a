#include "mvx/report/rule_suggestion.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "interpose/syscalls/meanings.h"
#include "interpose/syscalls/table.h"
#include "mvx/rules/pattern_syntax.h"

namespace mvx {
namespace {

namespace syscalls = interpose::syscalls;
using protocol::Divergence;
using protocol::DivergenceKind;
using protocol::Entry;
using syscalls::Kind;
using enum syscalls::Action;

bool has_row(const Entry& entry) {
  return entry.number <= UINT32_MAX && syscalls::find_syscall(entry.number).name[0] != '\0';
}

std::string glob_for(const protocol::Name& name) {
  std::string text(name.data(), strnlen(name.data(), name.size()));
  // One that fills the array may have been cut short.
  if (text.size() >= name.size() - 1) text += '*';
  return spell_glob(text);
}

bool is_binary(std::string_view bytes) {
  return std::ranges::any_of(bytes, [](unsigned char byte) {
    return byte < ' ' && byte != '\r' && byte != '\n' && byte != '\t' && byte != '\x1b';
  });
}

std::string suggest_policy(const Divergence& divergence) {
  std::string stream;
  if (divergence.stream_name[0] != '\0') {
    stream = (divergence.stream_is_peer ? "peer = " : "path = ") + glob_for(divergence.stream_name);
  } else {
    const auto descriptor = static_cast<int>(divergence.leader.arguments[0]);
    const Kind kind = description_of(divergence.leader).arguments[0].kind;
    if (kind != Kind::kDescriptor || descriptor < 0) return "";
    stream = fmt::format("descriptor = {}", descriptor);
  }
  return fmt::format("[[policy]]\n{}\naction = \"ignore\"\n", stream);
}

// How many bytes of each lie before the place where they agree again.
std::pair<std::size_t, std::size_t> differing_sizes(std::string_view ours,
                                                    std::string_view theirs) {
  // Fewer would agree by chance.
  constexpr std::size_t kAgreement = 8;
  for (std::size_t sum = 1; sum < ours.size() + theirs.size(); ++sum) {
    for (std::size_t i = 0; i <= sum && i < ours.size(); ++i) {
      const std::size_t j = sum - i;
      if (j >= theirs.size() || ours.substr(i, kAgreement) != theirs.substr(j, kAgreement))
        continue;
      // Where bytes were only added, one more makes both patterns reach the difference.
      return i == 0 || j == 0 ? std::pair(i + 1, j + 1) : std::pair(i, j);
    }
  }
  const auto line = [](std::string_view text) {
    return std::clamp<std::size_t>(text.find_first_of("\r\n"), 1, text.size());
  };
  return {line(ours), line(theirs)};
}

// The end of what both have before the difference.
std::string_view context_in(std::string_view common) {
  constexpr std::size_t kLongest = 12;
  constexpr std::size_t kShortest = 4;
  common.remove_prefix(common.size() - std::min(common.size(), kLongest));
  // An earlier line may change for reasons of its own.
  const std::string_view line = common.substr(common.rfind('\n') + 1);
  return line.size() >= kShortest ? line : common;
}

std::string suggest_for_data(const Divergence& divergence) {
  if (divergence.is_in_mapping)
    return divergence.stream_name[0] != '\0' ? suggest_policy(divergence) : "";
  const std::string_view leaders = text_of(divergence.leader_bytes);
  const std::string_view followers = text_of(divergence.follower_bytes);
  const std::size_t at = divergence.first_difference - divergence.excerpt_offset;
  const bool is_file = divergence.stream_name[0] != '\0' && !divergence.stream_is_peer;
  if (at >= leaders.size() || at >= followers.size() ||
      (is_file && (is_binary(leaders) || is_binary(followers)))) {
    return suggest_policy(divergence);
  }
  const std::size_t before = context_in(leaders.substr(0, at)).size();
  const auto [ours, theirs] = differing_sizes(leaders.substr(at), followers.substr(at));
  return fmt::format("[[substitute]]\nleader = {}\nfollower = {}\n",
                     spell_bytes(leaders.substr(at - before, before + ours)),
                     spell_bytes(followers.substr(at - before, before + theirs)));
}

// Every build makes these all the time, so the other call is the likelier to be the extra one.
bool is_routine(const Entry& entry) {
  return description_of(entry).has(syscalls::kWaits) ||
         description_of(entry).does(kRead, kReadAt, kWrite, kSendFile, kClose, kAccept, kExitThread,
                                    kExitProcess);
}

bool can_be_extra(const Entry& entry) {
  return has_row(entry) && !description_of(entry).has(syscalls::kWaits) &&
         !description_of(entry).does(kExitThread, kExitProcess, kClone, kExec, kSigreturn);
}

// Whether an argument is likely to be the same in the next run, as a descriptor or a count is not.
bool is_constant(const Entry& entry, int index) {
  const auto& arguments = description_of(entry).arguments;
  const auto is_counted_by_it = [index](const syscalls::Argument& other) {
    return other.link == index && other.kind != Kind::kCreateMode;
  };
  const bool is_descriptor = index <= 1 && description_of(entry).does(kDuplicateOnto, kCloseRange);
  return arguments[index].kind == Kind::kInt && !is_descriptor &&
         std::ranges::none_of(arguments, is_counted_by_it);
}

std::string spell_call(const Entry& entry, const protocol::Name& path) {
  constexpr std::string_view kAny = "\"*\"";
  const syscalls::Description& description = description_of(entry);
  std::vector<std::string> arguments(entry.arguments.size(), std::string(kAny));
  for (const int i : description.used) {
    if (is_constant(entry, i)) arguments[i] = std::to_string(static_cast<int>(entry.arguments[i]));
    // It is all that tells one write from another, and an answer gives it back as the result.
    if (description.arguments[i].kind == Kind::kLength) {
      arguments[i] = std::to_string(static_cast<std::int64_t>(entry.arguments[i]));
    }
    if (i == *description.paths && path[0] != '\0') arguments[i] = glob_for(path);
  }
  while (!arguments.empty() && arguments.back() == kAny) arguments.pop_back();
  std::string text = fmt::format("call = \"{}\"\n", call_name(entry.number));
  if (!arguments.empty()) text += fmt::format("args = [{}]\n", fmt::join(arguments, ", "));
  return text;
}

std::string spell_answer(const Entry& entry) {
  if (description_of(entry).has(syscalls::kMayBePrivate)) return "private = true\n";
  const syscalls::Description& description = description_of(entry);
  // Success would leave the follower with a descriptor, memory or output that it does not have.
  bool must_fail = description.has(syscalls::kReturnsDescriptor) ||
                   (description.has(syscalls::kChangesMappings) &&
                    description.result != syscalls::Meaning::kPlain);
  for (const syscalls::Argument& argument : description.arguments) {
    if (argument.kind == Kind::kData) {
      return fmt::format("result = {}\n",
                         static_cast<std::int64_t>(entry.arguments[argument.link]));
    }
    must_fail |= argument.kind >= Kind::kDataVector;
  }
  if (!must_fail) return "result = 0\n";
  return description.paths.bits != 0 ? "result = \"ENOENT\"\n" : "result = \"ENOSYS\"\n";
}

std::string suggest_for_calls(const Divergence& divergence) {
  const Entry& leader = divergence.leader;
  const Entry& follower = divergence.follower;
  const std::string leaders = spell_call(leader, divergence.leader_path);
  const std::string followers = spell_call(follower, divergence.follower_path);
  // That is one call gone wrong, and rules for it would hide every other of its kind.
  if (leader.number == follower.number && is_routine(leader)) return "";
  const bool both = is_routine(leader) == is_routine(follower);
  const bool is_known = divergence.extra != protocol::Extra::kUnknown;
  const bool skips = (divergence.extra == protocol::Extra::kLeaders) != divergence.roles_swapped;
  std::vector<std::string> rules;
  if ((is_known ? skips : both || is_routine(follower)) && can_be_extra(leader)) {
    rules.push_back("[[skip]]\n" + leaders);
  }
  if ((is_known ? !skips : both || is_routine(leader)) && can_be_extra(follower)) {
    rules.push_back("[[answer]]\n" + followers + spell_answer(follower));
  }
  return fmt::format("{}", fmt::join(rules, "\n"));
}

}  // namespace

std::string suggest_rule(const Finding& finding) {
  Divergence divergence = finding.divergence;
  if (!divergence.follows_rules) return "";
  // Rules are written for the first build as the leader.
  if (divergence.roles_swapped) {
    std::swap(divergence.leader, divergence.follower);
    std::swap(divergence.leader_bytes, divergence.follower_bytes);
    std::swap(divergence.leader_path, divergence.follower_path);
  }
  switch (divergence.kind) {
    case DivergenceKind::kData:
      return divergence.has_excerpts ? suggest_for_data(divergence) : "";
    case DivergenceKind::kCall:
    case DivergenceKind::kArguments:
    case DivergenceKind::kExit:
      return suggest_for_calls(divergence);
    default:
      return "";
  }
}

}  // namespace mvx

#include "mvx/report/rule_suggestion.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "interpose/syscalls/meanings.h"
#include "interpose/syscalls/questions.h"
#include "interpose/syscalls/table.h"
#include "mvx/suggest/data_rules.h"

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

std::string suggest_for_data(const Finding& finding) {
  std::vector<std::string> rules;
  for (const auto& [rule, cause] :
       suggest::suggest_for_data(stream_of(finding.divergence), samples_of(finding)))
    rules.push_back(rule);
  return fmt::format("{}", fmt::join(rules, "\n"));
}

// Every build makes these all the time, so the other call is the likelier to be the extra one.
bool is_routine(const Entry& entry) {
  return description_of(entry).has(syscalls::kWaits) ||
         description_of(entry).does(kRead, kReadAt, kWrite, kSendFile, kClose, kAccept, kExitThread,
                                    kExitProcess);
}

bool can_be_extra(const Entry& entry) {
  return has_row(entry) && syscalls::can_be_extra(description_of(entry));
}

std::string spell_arguments(const Entry& entry, const protocol::Name& path) {
  constexpr std::string_view kAny = "\"*\"";
  const syscalls::Description& description = description_of(entry);
  std::vector<std::string> arguments(entry.arguments.size(), std::string(kAny));
  for (const int i : description.used) {
    if (is_constant(description, i))
      arguments[i] = std::to_string(static_cast<int>(entry.arguments[i]));
    // It is all that tells one write from another, and an answer gives it back as the result.
    if (description.arguments[i].kind == Kind::kLength) {
      arguments[i] = std::to_string(static_cast<std::int64_t>(entry.arguments[i]));
    }
    if (i == *description.paths && path[0] != '\0')
      arguments[i] = suggest::spell_open_glob(path.data());
  }
  while (!arguments.empty() && arguments.back() == kAny) arguments.pop_back();
  return fmt::format("[{}]", fmt::join(arguments, ", "));
}

std::string spell_call(const char* table, const Entry& entry, const protocol::Name& path) {
  const std::string arguments = spell_arguments(entry, path);
  return fmt::format("[[{}]]\ncall = \"{}\"\n{}", table, call_name(entry.number),
                     arguments == "[]" ? "" : "args = " + arguments + "\n");
}

std::string spell_answer(const Entry& entry) {
  if (description_of(entry).has(syscalls::kMayBePrivate)) return "private = true\n";
  const long result = made_up_result(description_of(entry), entry.arguments);
  return result == -ENOENT || result == -ENOSYS || result == -EAGAIN
             ? fmt::format("result = \"{}\"\n", strerrorname_np(static_cast<int>(-result)))
             : fmt::format("result = {}\n", result);
}

// Whether nobody outside the program could tell if it has made the call.
bool is_harmless(const Entry& entry) {
  const syscalls::Description& row = description_of(entry);
  return !is_sensitive(row, entry.arguments) && !row.has(syscalls::kChangesContext) &&
         !row.does(kRead, kWrite, kAccept, kSetLimit);
}

SuggestedRule suggest_for_calls(const Divergence& divergence) {
  const Entry& leader = divergence.leader;
  const Entry& follower = divergence.follower;
  const bool is_known = divergence.extra != protocol::Extra::kUnknown;
  if (leader.number == follower.number && !is_known) {
    // That is one call gone wrong, and a rule for it would hide every other of its kind.
    if (is_routine(leader) || !can_be_extra(leader)) return {};
    return {fmt::format("[[pair]]\ncall = \"{}\"\nleader = {}\nfollower = {}\n",
                        call_name(leader.number), spell_arguments(leader, divergence.leader_path),
                        spell_arguments(follower, divergence.follower_path)),
            is_harmless(leader) && is_harmless(follower) &&
                divergence.leader_path == divergence.follower_path};
  }
  const bool both = is_routine(leader) == is_routine(follower);
  const bool skips = (divergence.extra == protocol::Extra::kLeaders) != divergence.roles_swapped;
  std::vector<std::string> rules;
  bool are_harmless = true;
  if ((is_known ? skips : both || is_routine(follower)) && can_be_extra(leader)) {
    rules.push_back(spell_call("skip", leader, divergence.leader_path));
    are_harmless &= is_harmless(leader);
  }
  if ((is_known ? !skips : both || is_routine(leader)) && can_be_extra(follower)) {
    rules.push_back(spell_call("answer", follower, divergence.follower_path) +
                    spell_answer(follower));
    are_harmless &= is_harmless(follower);
  }
  return {fmt::format("{}", fmt::join(rules, "\n")), are_harmless};
}

}  // namespace

Divergence as_for_rules(Divergence divergence) {
  if (!divergence.roles_swapped) return divergence;
  std::swap(divergence.leader, divergence.follower);
  std::swap(divergence.leader_bytes, divergence.follower_bytes);
  std::swap(divergence.leader_path, divergence.follower_path);
  return divergence;
}

std::vector<suggest::Sample> samples_of(const Finding& finding) {
  if (!finding.samples.empty() || !finding.divergence.has_excerpts) return finding.samples;
  const Divergence divergence = as_for_rules(finding.divergence);
  const auto sample =
      suggest::Sample::of(text_of(divergence.leader_bytes), text_of(divergence.follower_bytes));
  return sample ? std::vector{*sample} : std::vector<suggest::Sample>{};
}

SuggestedRule suggest_rule(const Finding& finding) {
  const Divergence& divergence = finding.divergence;
  if (!divergence.follows_rules) return {};
  switch (divergence.kind) {
    case DivergenceKind::kData:
      return {divergence.has_excerpts || divergence.is_in_mapping ? suggest_for_data(finding) : ""};
    case DivergenceKind::kCall:
    case DivergenceKind::kArguments:
    case DivergenceKind::kExit:
      return suggest_for_calls(as_for_rules(divergence));
    default:
      return {};
  }
}

}  // namespace mvx

#include "mvx/rules/rule_tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "mvx/base/text.h"
#include "mvx/rules/pattern_syntax.h"
#include "mvx/rules/rule_calls.h"

namespace mvx {
namespace {

using protocol::Pattern;
using protocol::Policy;
using protocol::Rule;
using protocol::StreamMatch;

constexpr std::string_view kActionNames[] = {"compare", "ignore", "private"};

// Null if the table has none of the keys.
const Setting* one_of(const Setting& table, Keys keys) {
  const Setting* found = nullptr;
  for (const Setting& setting : table.items) {
    if (std::ranges::count(keys, setting.key) == 0) continue;
    if (found != nullptr) {
      throw Mistake(setting.line, "{} and {} exclude each other", quote(found->key),
                    quote(setting.key));
    }
    found = &setting;
  }
  return found;
}

Pattern read_pattern(const Setting& setting, Pattern (*parse)(std::string_view)) {
  try {
    return parse(setting.string());
  } catch (const Error& error) {
    throw Mistake(setting.line, "{}", error.what());
  }
}

Pattern read_bytes(const Setting& setting) {
  const Pattern pattern = read_pattern(setting, parse_bytes);
  // A {text} after an {any} does not bound it, so the whole run of them counts.
  std::size_t fixed = pattern.size;
  while (fixed > 0 && pattern.tokens[fixed - 1] == Pattern::kText) --fixed;
  if (pattern.size > 0 && (fixed == 0 || pattern.tokens[fixed - 1] == Pattern::kAny))
    throw Mistake(
        setting.line,
        "{} would hide everything; end it with fixed bytes, or ignore the stream with a [[policy]]",
        excerpt(setting.text));
  return pattern;
}

// What [[substitute]] and [[policy]] have in common.
Rule read_stream_rule(const Setting& table, Rule::Kind kind) {
  Rule rule;
  rule.kind = kind;
  if (const Setting* warn = find_setting(table, "warn")) rule.warns = warn->boolean();
  const Setting* stream = one_of(table, {"path", "peer", "descriptor"});
  if (stream == nullptr) return rule;
  if (stream->key == "descriptor") {
    if (stream->integer() < 0 || stream->number > INT_MAX)
      throw Mistake(stream->line, "{} cannot be a descriptor", stream->number);
    rule.stream.kind = StreamMatch::Kind::kDescriptor;
    rule.stream.descriptor = static_cast<int>(stream->number);
  } else {
    if (stream->string().empty()) throw Mistake(stream->line, "{} is empty", quote(stream->key));
    rule.stream.kind = stream->key == "path" ? StreamMatch::Kind::kPath : StreamMatch::Kind::kPeer;
    rule.stream.name = read_pattern(*stream, parse_glob);
  }
  return rule;
}

// What [[skip]] and [[answer]] have in common.
Rule read_call_rule(const Setting& table, Rule::Kind kind) {
  Rule rule;
  rule.kind = kind;
  rule.call = read_call_match(require(table, "call"), find_setting(table, "args"));
  if (const Setting* result = find_setting(table, "result")) {
    rule.has_result = true;
    rule.result = read_result(*result);
  }
  return rule;
}

Rule read_skip(const Setting& table) {
  allow_only(table, {"name", "call", "args", "result"});
  return read_call_rule(table, Rule::Kind::kSkip);
}

Rule read_answer(const Setting& table) {
  allow_only(table, {"name", "call", "args", "result", "private"});
  const Rule rule = read_call_rule(table, Rule::Kind::kAnswer);
  const Setting* setting = find_setting(table, "private");
  if (setting == nullptr || !setting->boolean()) {
    if (rule.has_result) return rule;
    throw Mistake(table.line, "[[answer]] needs \"result\" or private = true");
  }
  one_of(table, {"result", "private"});
  const auto& call = read_call(require(table, "call"));
  if (!interpose::syscalls::find_syscall(call.number)
           .description.has(interpose::syscalls::kMayBePrivate)) {
    throw Mistake(setting->line, "{} makes no private object; give it a \"result\"", call.name);
  }
  return rule;
}

std::vector<Rule> read_substitute(const Setting& table) {
  allow_only(table, {"name", "leader", "follower", "mask", "path", "peer", "descriptor", "warn"});
  Rule rule = read_stream_rule(table, Rule::Kind::kSubstitute);
  const Setting* leaders = one_of(table, {"mask", "leader"});
  const Setting* followers = one_of(table, {"mask", "follower"});
  if (leaders == nullptr || followers == nullptr)
    throw Mistake(table.line, R"([[substitute]] needs "leader" and "follower", or "mask")");
  if (leaders->key != "mask") {
    rule.leaders = read_bytes(*leaders);
    rule.followers = read_bytes(*followers);
    if (rule.leaders.size + rule.followers.size > 0) return {rule};
    throw Mistake(followers->line, R"(only one of "leader" and "follower" may be empty)");
  }
  const std::span masks =
      leaders->type == Setting::Type::kList ? std::span(leaders->items) : std::span(leaders, 1);
  if (masks.empty()) throw Mistake(leaders->line, "\"mask\" is empty");
  std::vector<Rule> rules;
  for (const Setting& mask : masks) {
    rule.leaders = rule.followers = read_bytes(mask);
    if (rule.leaders.size == 0) throw Mistake(mask.line, "\"mask\" is empty");
    rules.push_back(rule);
    // The caller refuses that many, and each is large.
    if (rules.size() > protocol::kMaxRules) break;
  }
  return rules;
}

Rule read_policy(const Setting& table) {
  allow_only(table, {"name", "path", "peer", "descriptor", "action", "warn"});
  Rule rule = read_stream_rule(table, Rule::Kind::kPolicy);
  if (rule.stream.kind == StreamMatch::Kind::kAll)
    throw Mistake(table.line, R"([[policy]] needs "path", "peer" or "descriptor")");
  const Setting& action = require(table, "action");
  const auto* found = std::ranges::find(kActionNames, lower_case(action.string()));
  if (found == std::end(kActionNames)) {
    throw Mistake(action.line, "unknown action {}; the actions are {}", excerpt(action.text),
                  fmt::join(kActionNames, ", "));
  }
  rule.policy = static_cast<Policy>(found - kActionNames);
  if (rule.policy == Policy::kPrivate && rule.stream.kind != StreamMatch::Kind::kPath)
    throw Mistake(action.line, "only a \"path\" can be private");
  return rule;
}

Rule read_phase(const Setting& table) {
  allow_only(table, {"name", "from", "until"});
  Rule rule;
  rule.kind = Rule::Kind::kPhase;
  rule.call = read_call_match(require(table, "until"));
  if (const Setting* from = find_setting(table, "from")) rule.from = read_call_match(*from);
  return rule;
}

Rule read_pair(const Setting& table) {
  allow_only(table, {"name", "call", "leader", "follower"});
  Rule rule;
  rule.kind = Rule::Kind::kPair;
  rule.from = read_call_match(require(table, "call"), &require(table, "leader"));
  rule.call = read_call_match(require(table, "call"), &require(table, "follower"));
  return rule;
}

}  // namespace

std::vector<Rule> read_rule_table(const Setting& table) {
  if (table.key == "skip") return {read_skip(table)};
  if (table.key == "answer") return {read_answer(table)};
  if (table.key == "substitute") return read_substitute(table);
  if (table.key == "policy") return {read_policy(table)};
  if (table.key == "pair") return {read_pair(table)};
  return {read_phase(table)};
}

std::string_view name_of(Rule::Kind kind) { return kRuleKinds[static_cast<int>(kind)]; }

}  // namespace mvx

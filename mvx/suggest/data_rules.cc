#include "mvx/suggest/data_rules.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "mvx/base/text.h"
#include "mvx/rules/pattern_syntax.h"
#include "variants/protocol/messages.h"

namespace mvx::suggest {
namespace {

using protocol::Pattern;
using Tokens = std::u16string;  // As in a Pattern.

constexpr std::size_t kLongestContext = 40;
constexpr std::size_t kLongestValue = 160;
// With more pairs of values than this, each build does not always write the same.
constexpr std::size_t kMostLiteralRules = 4;

Tokens literal(std::string_view bytes) {
  Tokens tokens;
  for (const unsigned char byte : bytes) tokens += byte;
  return tokens;
}

Tokens with_any_digits(std::string_view bytes) {
  Tokens tokens;
  for (const unsigned char byte : bytes) {
    const bool is_digit = std::isdigit(byte) != 0;
    if (!is_digit || !tokens.ends_with(Pattern::kDigits))
      tokens += static_cast<char16_t>(is_digit ? Pattern::kDigits : byte);
  }
  return tokens;
}

bool has_label(std::string_view text) { return std::ranges::any_of(words_of(text), is_label); }

// Back to the nearest word that says what follows, but not into an earlier line, which may change
// for reasons of its own, and not past a word that is likely to.
std::string_view context_before(std::string_view before) {
  before.remove_prefix(before.size() - std::min(before.size(), kLongestContext));
  before.remove_prefix(before.find_last_of("\r\n") + 1);
  const std::vector<std::string_view> words = words_of(before);
  for (const std::string_view word : std::views::reverse(words)) {
    if (is_label(word)) return {word.begin(), before.end()};
    if (std::isalpha(static_cast<unsigned char>(word.front())) != 0)
      return {word.end(), before.end()};
  }
  const auto binary = std::find_if(before.rbegin(), before.rend(),
                                   [](const char& byte) { return !protocol::is_text({&byte, 1}); });
  return {binary.base(), before.end()};
}

std::string_view context_after(std::string_view after) {
  after = after.substr(0, kLongestContext);
  for (const std::string_view word : words_of(after)) {
    if (is_label(word)) return {after.begin(), word.end()};
    if (std::isalpha(static_cast<unsigned char>(word.front())) != 0)
      return {after.begin(), word.begin()};
  }
  return after.substr(0, 2);
}

struct Context {
  Tokens before;
  Tokens after;
};

// What all samples have around the difference. A rule uses up the bytes that it matches, and the
// next rule may need those after it, so they are left out where the ones before are enough.
Context common_context(std::span<const Sample> samples, bool needs_end) {
  std::optional<Context> common;
  for (const Sample& sample : samples) {
    const std::string_view before = context_before(sample.before);
    Context own{with_any_digits(before), has_label(before) && !needs_end
                                             ? u""
                                             : with_any_digits(context_after(sample.after))};
    if (!common) common = own;
    own.before.erase(own.before.begin(), std::ranges::mismatch(std::views::reverse(own.before),
                                                               std::views::reverse(common->before))
                                             .in1.base());
    own.after.erase(std::ranges::mismatch(own.after, common->after).in1, own.after.end());
    common = own;
  }
  return common.value_or(Context{});
}

std::string spell_substitution(const Stream& stream, const Context& context, const Tokens& leaders,
                               const Tokens& followers) {
  const auto spell = [&](const Tokens& value) {
    return spell_pattern(context.before + value + context.after);
  };
  std::string rule = "[[substitute]]\n";
  rule += leaders == followers
              ? fmt::format("mask = {}\n", spell(leaders))
              : fmt::format("leader = {}\nfollower = {}\n", spell(leaders), spell(followers));
  if (stream.is_file()) {
    rule += fmt::format("path = {}\n", spell_open_glob(stream.name));
  } else if (is_log(stream)) {
    rule += stream.is_peer ? fmt::format("peer = {}\n", spell_glob(stream.name))
                           : fmt::format("descriptor = {}\n", stream.descriptor);
  }
  // No build has to read a log that the other has written.
  return rule + (stream.is_file() && is_log(stream) ? "warn = false\n" : "");
}

// One pattern for the value in all samples and both builds, if they differ only in their digits.
std::optional<Tokens> common_form(std::span<const Sample> samples) {
  const Tokens form = with_any_digits(samples.front().leaders);
  const bool fits = std::ranges::all_of(samples, [&](const Sample& sample) {
    return with_any_digits(sample.leaders) == form && with_any_digits(sample.followers) == form;
  });
  return fits && form.size() <= kLongestValue ? std::optional(form) : std::nullopt;
}

std::optional<std::string> suggest_mask(const Stream& stream, std::span<const Sample> samples,
                                        Cause cause) {
  std::optional<Tokens> form = common_form(samples);
  const Context context = common_context(samples, cause == Cause::kLength);
  const bool ends_line = std::ranges::all_of(samples, [](const Sample& sample) {
    return sample.after.starts_with('\r') || sample.after.starts_with('\n');
  });
  // A unit or a sign changes with the value.
  const bool is_plain = form && form->back() == Pattern::kDigits && form->front() != '-';
  if (!is_plain && ends_line && cause != Cause::kUnknown && context.after.empty() &&
      !context.before.empty())
    form = Tokens{Pattern::kText};
  if (!form || (context.before.empty() && context.after.empty() && !stream.is_file()))
    return std::nullopt;
  return spell_substitution(stream, context, *form, *form);
}

std::string suggest_literal(const Stream& stream, std::span<const Sample> samples, Cause cause) {
  const Sample& sample = samples.front();
  // Such a pair means the same wherever it stands.
  const bool speaks_for_itself =
      (cause == Cause::kVersion && (sample.starts_known_version || !is_quantity(sample.leaders))) ||
      cause == Cause::kBuildId;
  const bool is_long = std::max(sample.leaders.size(), sample.followers.size()) > kLongestValue;
  const bool is_one_sided = sample.leaders.empty() || sample.followers.empty();
  const Context context = speaks_for_itself ? Context{}
                                            : common_context(samples, is_long || is_one_sided ||
                                                                          cause == Cause::kLength);
  const bool has_no_place = is_one_sided && context.before.empty() && context.after.empty();
  if (has_no_place || (is_long && (sample.is_cut || context.after.empty())))
    return suggest_policy(stream);
  const auto value = [](std::string_view bytes) {
    return bytes.size() <= kLongestValue
               ? literal(bytes)
               : literal(bytes.substr(0, kLongestContext)) + char16_t{Pattern::kAny};
  };
  return spell_substitution(stream, context, value(sample.leaders), value(sample.followers));
}

void add_suggestions(std::vector<Suggestion>& to, const Stream& stream,
                     std::span<const Sample> samples, Cause cause) {
  std::map<std::pair<std::string, std::string>, std::vector<Sample>> by_values;
  for (const Sample& sample : samples)
    by_values[{sample.leaders, sample.followers}].push_back(sample);
  if (!varies(cause) && by_values.size() > kMostLiteralRules) cause = Cause::kUnknown;
  if (varies(cause) || (cause == Cause::kUnknown && by_values.size() > 1)) {
    if (const std::optional<std::string> mask = suggest_mask(stream, samples, cause))
      return to.push_back({*mask, cause});
  }
  if (by_values.size() > kMostLiteralRules)
    return to.push_back({stream.is_file() ? suggest_policy(stream) : "", Cause::kUnknown});
  for (const auto& [values, alike] : by_values) {
    const std::string rule = suggest_literal(stream, alike, cause);
    to.push_back({rule, rule.starts_with("[[substitute]]") ? cause : Cause::kUnknown});
  }
}

}  // namespace

std::vector<Suggestion> suggest_for_data(const Stream& stream, std::span<const Sample> samples) {
  // A file that is not text has checksums and lengths that no substitution would keep right.
  const auto is_binary = [](const Sample& sample) {
    return !protocol::is_text(sample.before + sample.leaders + sample.followers);
  };
  if (samples.empty() || stream.is_mapping ||
      (stream.is_file() && !is_log(stream) && std::ranges::any_of(samples, is_binary)))
    return {{suggest_policy(stream), Cause::kUnknown}};
  std::map<Cause, std::vector<Sample>> by_cause;
  for (const Sample& sample : samples) by_cause[find_cause(sample, stream)].push_back(sample);
  std::vector<Suggestion> suggestions;
  for (const auto& [cause, alike] : by_cause) add_suggestions(suggestions, stream, alike, cause);
  return suggestions;
}

std::string suggest_policy(const Stream& stream) {
  if (stream.name.empty() && (stream.descriptor < 0 || stream.is_mapping)) return "";
  const std::string which =
      stream.name.empty() ? fmt::format("descriptor = {}", stream.descriptor)
                          : (stream.is_peer ? "peer = " : "path = ") + spell_open_glob(stream.name);
  return fmt::format("[[policy]]\n{}\naction = \"ignore\"\n{}", which,
                     stream.is_file() && is_log(stream) ? "warn = false\n" : "");
}

std::string spell_open_glob(std::string_view name) {
  constexpr std::size_t kShortestOpen = 4;  // Fewer digits are more often a version or an address.
  std::string glob;
  for (std::size_t at = 0; at < name.size();) {
    const std::size_t end = std::min(name.find_first_not_of("0123456789", at), name.size());
    const std::size_t size = std::max<std::size_t>(end - at, 1);
    // A short pid mostly stands at the end of a name, or before its extension.
    const bool is_suffix = end > at && at > 0 &&
                           std::string_view("-._").find(name[at - 1]) != std::string::npos &&
                           name.find_first_of("/:", at) == std::string::npos;
    const bool is_open = size >= kShortestOpen || is_suffix || (end > at && glob == "/proc/");
    glob += is_open ? "*" : name.substr(at, size);
    at += size;
  }
  // One that fills a message's array may have been cut short.
  if (name.size() >= sizeof(protocol::Name) - 1) glob += '*';
  return spell_glob(glob);
}

}  // namespace mvx::suggest

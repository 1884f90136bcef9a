#include "variants/crossbuild/output_pair.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "variants/crossbuild/piped_text.h"
#include "variants/descriptors/own_pipes.h"
#include "variants/descriptors/rules.h"
#include "variants/descriptors/table.h"
#include "variants/quirks/stale_pointers.h"
#include "variants/report/differences.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

using protocol::Comparison;
using protocol::Hunk;
using protocol::is_in_word;
using protocol::is_text;
using Target = OutputPair::Target;
using Verdict = protocol::Pattern::Match::Verdict;

// One build may hold back this much more than the other.
constexpr std::size_t kMostPending = 256 * kMiB;

bool is_file(const Descriptor& file) { return !file.is_peer && file.name[0] != '\0'; }

void warn_of_difference(const Call& call, Descriptor& file, const Rule& rule) {
  if (!rule.warns || !is_file(file) || interpose::begins(file.name.data(), "/dev/") ||
      std::exchange(file.differs, true))
    return;
  send(call.replica, make_message(call.replica, Topic::kWarning, file.name.data()));
}

Verdict cover_difference(const Call& call, Descriptor& file, Comparison& comparison) {
  const bool swapped = roles_are_swapped();
  Verdict verdict = Verdict::kNo;
  for (std::size_t back = 0; file.substitutions.any() && back <= comparison.history; ++back) {
    for (const Rule& rule : rules()) {
      if (!file.substitutions[number_of(rule) - 1]) continue;
      const auto match = swapped ? comparison.substitute(rule.followers, rule.leaders, back)
                                 : comparison.substitute(rule.leaders, rule.followers, back);
      if (match.verdict == Verdict::kNeedsMore) verdict = match.verdict;
      if (match.verdict != Verdict::kYes) continue;
      count_hit(rule);
      call.replica.counters().bytes_ignored.add(match.size);
      warn_of_difference(call, file, rule);
      return Verdict::kYes;
    }
  }
  return verdict;
}

// Moves past a pointer that stays inside the run, or that nobody follows.
bool pass_pointer(const Call& call, int descriptor, Comparison& comparison) {
  const auto from = [](const Comparison::Side& side, std::size_t back) {
    return std::as_bytes(std::span(interpose::after(side.bytes, side.at - back)));
  };
  auto& [leader, follower, history] = comparison;
  const auto pass = [&](std::size_t size) {
    comparison.leader.at += size;
    comparison.follower.at += size;
    comparison.history = 0;
    return true;
  };
  const OwnMemory own;
  if (comparison.is_at_difference() &&
      starts_stale_pointer(call.replica, descriptor,
                           from(leader, 0).first(std::min(leader.left(), follower.left())),
                           address_of(from(follower, 0).data())))
    return pass(1);
  for (std::size_t back = 0; back <= std::min(history, kWindowByte); ++back) {
    if (passes_pointer_inside(call.replica, descriptor, from(leader, back), from(follower, back)))
      return pass(kWindowByte + 1 - back);
  }
  return false;
}

// The last word before the hunk on its line, with what lies between. It mostly says what differs.
std::string_view label_of(const Hunk& hunk) {
  const std::string_view before = hunk.before();
  std::size_t start = before.size();
  while (start > 0 && !is_in_word(before, start - 1) && before[start - 1] >= ' ') --start;
  while (start > 0 && is_in_word(before, start - 1)) --start;
  return interpose::after(before, start);
}

// Differences have one key if one rule is likely to cover them all.
std::uint64_t key_of(const Descriptor& file, const Hunk& hunk) {
  constexpr std::size_t kLongestShape = 96;
  protocol::Hash key;
  add_shape(key.add("data"), is_file(file) ? file.name.data() : "");
  const std::string_view leaders = interpose::first(hunk.leader.own(), kLongestShape);
  const std::string_view followers = interpose::first(hunk.follower.own(), kLongestShape);
  // In a file that is not text, a word is mostly chance.
  if (has_many_differences() || !is_text(leaders) || !is_text(followers) ||
      (is_file(file) && !is_text(hunk.before())))
    return key.value();
  const std::string_view label = label_of(hunk);
  for (const std::string_view part : {label, leaders, followers}) add_shape(key.add(0), part);
  // Binary bytes after it are as a rule another field, such as the number of a connection.
  std::string_view after = interpose::first(hunk.leader.after(), 4);
  while (!protocol::is_text(after)) after.remove_suffix(1);
  if (!is_in_word(label, 0)) add_shape(key, after);
  return key.value();
}

// Moves past a difference that no rule covers, if the follower is to go on.
[[gnu::noinline]] void report_difference(const Call& call, const Target& target,
                                         Comparison& comparison, std::uint64_t offset,
                                         Address source) {
  const auto descriptor = static_cast<std::uint64_t>(target.descriptor);
  Call write = call.description.does(Action::kWrite) && call.integer(0) == target.descriptor
                   ? call
                   : Call(call.replica, SYS_write, {descriptor, 0, comparison.follower.left()});
  write.leaders = target.leaders_call.number != 0 ? target.leaders_call
                                                  : protocol::Entry{SYS_write, {descriptor}};
  write.leaders_detail = target.is_held ? protocol::kHeld : 0;
  write.has_reached_inputs = true;

  const auto& [leader, follower, history] = comparison;
  const Address own = address_of(follower.bytes.data());
  const MemoryDifference memory{
      std::as_bytes(std::span(interpose::after(leader.bytes, leader.at - history))),
      {own + follower.at - history, own + follower.bytes.size()},
      offset + leader.at - history,
      history,
      source};
  const Mismatch mismatch{.kind = DivergenceKind::kData,
                          .argument = 1,
                          .memory = &memory,
                          .is_plaintext = target.is_plaintext};
  if (!settings().continues) diverge(write, mismatch);
  const Hunk hunk = comparison.pass_difference();
  if (!note_difference(write, mismatch,
                       key_of(descriptor_at(call.replica, target.descriptor), hunk), &hunk))
    diverge(write, mismatch);
}

}  // namespace

bool OutputPair::add_own(Address start, std::size_t size) {
  std::shift_right(sources_.begin(), sources_.end(), 1);
  sources_.front() = {start, start + size};
  return copy_from_program(own_.extend(size), start, size);
}

Address OutputPair::source_of(std::size_t bytes_from_end) const {
  for (const Range source : sources_) {
    if (bytes_from_end <= source.size())
      return bytes_from_end != 0 ? source.end - bytes_from_end : 0;
    bytes_from_end -= source.size();
  }
  return 0;
}

void OutputPair::compare(const Call& call, const Target& target, bool is_final) {
  Descriptor& file = ruled_descriptor(call.replica, target.descriptor);
  const bool has_rules = follows_rules(call.replica);
  const Rule* ignoring = has_rules && policy_numbered(file.policy_rule) == protocol::Policy::kIgnore
                             ? rule_numbered(file.policy_rule)
                             : nullptr;
  if (ignoring != nullptr && file.differs) return clear();
  is_final |= std::max(leaders_.size(), own_.size()) > kMostPending;

  protocol::VariantSlot& counters = call.replica.counters();
  Comparison comparison{{leaders_.text(), history_, leaders_wildcard_},
                        {own_.text(), history_, own_wildcard_},
                        history_};
  bool has_differed = false;
  for (;;) {
    counters.bytes_ignored.add(comparison.extend_wildcards());
    const std::size_t same = comparison.pass_agreement();
    if (ignoring == nullptr) counters.bytes_compared.add(same);
    if (is_final ? comparison.is_at_end() : !comparison.is_at_difference()) break;
    if (!target.is_plaintext && pass_pointer(call, target.descriptor, comparison)) continue;
    has_differed = true;
    const Verdict verdict = has_rules ? cover_difference(call, file, comparison) : Verdict::kNo;
    if (verdict == Verdict::kYes) continue;
    if (verdict == Verdict::kNeedsMore && !is_final) break;
    if (ignoring != nullptr) {
      warn_of_difference(call, file, *ignoring);
      file.differs = true;
      return clear();
    }
    report_difference(call, target, comparison, offset_, source_of(comparison.follower.left()));
  }
  if (has_differed && comparison.is_at_end() && !file.is_peer && !is_file(file))
    note_piped_text(interpose::after(leaders_.text(), history_),
                    interpose::after(own_.text(), history_));
  history_ = comparison.history;
  leaders_wildcard_ = comparison.leader.wildcard;
  own_wildcard_ = comparison.follower.wildcard;
  offset_ += comparison.leader.at - history_;
  leaders_.drop_front(comparison.leader.at - history_);
  own_.drop_front(comparison.follower.at - history_);
}

void OutputPair::clear() {
  leaders_.clear();
  own_.clear();
  history_ = leaders_wildcard_ = own_wildcard_ = 0;
}

void OutputPair::free() {
  clear();
  leaders_.free();
  own_.free();
}

}  // namespace variants

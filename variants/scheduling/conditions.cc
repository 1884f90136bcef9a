#include "variants/scheduling/conditions.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace variants {
namespace {

using interpose::Change;
using interpose::Condition;

// The number of a page has a window's bits from here on.
constexpr std::uint32_t kSmall = 1U << 28;

// No counter gets further from one tick to the next, but most hashes do.
constexpr std::uint32_t kFastestCount = 1U << 24;

// A word that gets less far does not tell many visits apart.
constexpr std::uint32_t kLeastCount = 16;

bool is_small(std::uint32_t half) { return half + kSmall < 2 * kSmall; }

// It may be left over from a pointer that was copied to an odd place.
bool has_window_byte(std::uint32_t half) {
  const std::uint64_t window = the_variant.window() / protocol::kWindowSize;
  return std::ranges::count(std::bit_cast<std::array<std::uint8_t, 4>>(half), window) != 0;
}

// Whether it begins with the bits of the window's number, as the top of an address does.
bool may_be_shifted_address(std::uint64_t value) {
  const int shift = std::countl_zero(value) - std::countl_zero(the_variant.window());
  return shift >= 0 && shift <= 40 &&
         (value << shift) - the_variant.window() < protocol::kWindowSize;
}

bool may_hold_window(std::uint32_t half) {
  return may_be_shifted_address(half) || has_window_byte(half);
}

}  // namespace

void ConditionChooser::keep_if_better(std::span<Ranked> best, Ranked offered) {
  for (Ranked& kept : best) {
    if (offered.rank > kept.rank) std::swap(kept, offered);
  }
}

ConditionChooser::Parts ConditionChooser::safe_parts(const Change& change, bool trusts_any) const {
  const std::uint64_t word = change.after;
  const auto part = [&](Condition::Part which, std::uint32_t before, std::uint32_t after) {
    // The half of a floating-point counter that has not just changed is the more telling one.
    const bool is_wanted = before != after || (trusts_any && word >> 48 != 0);
    return is_wanted && (trusts_any || which == Condition::Part::kLow16 ||
                         (is_small(after) && !may_hold_window(after)))
               ? std::optional(Condition{change.where, after, change.source, which})
               : std::nullopt;
  };
  // Above the windows lies the monitor, whose address differs in all but a page's offset.
  constexpr std::uint64_t kAboveWindows = 0x55;
  if (word / protocol::kWindowSize - kAboveWindows < 128 - kAboveWindows) return {};
  constexpr std::uint64_t kWindowAboveLow16 = 1 << 23;

  if (normaliser_.normalise(word) != word ||
      (may_be_shifted_address(word) && word >= kWindowAboveLow16 && word >> 48 == 0))
    return {part(Condition::Part::kLow16, change.before & UINT16_MAX, word & UINT16_MAX)};
  return {part(Condition::Part::kLow32, change.before, word),
          part(Condition::Part::kHigh32, change.before >> 32, word >> 32)};
}

// A large number comes back less often than a flag or a small index. A register is quicker to test.
void ConditionChooser::offer_recent(const Change& change) {
  for (const std::optional<Condition>& condition : safe_parts(change, is_in_loop_)) {
    if (!condition) continue;
    const std::uint64_t size = std::min<std::uint64_t>(condition->value, UINT16_MAX + 1);
    keep_if_better(
        recent_, {*condition, 2 * size + (change.source == Condition::Source::kRegister ? 2 : 1)});
  }
}

// The faster a word counts, the fewer visits it lets through. A few counters in a hundred look like
// a part of an address, but few such parts count up, so those are taken too.
void ConditionChooser::offer_counter(const Change& change) {
  for (const std::optional<Condition>& condition : safe_parts(change, true)) {
    if (!condition) continue;
    // A word may hold a number, beside the stale half of a pointer.
    const int shift = condition->part == Condition::Part::kHigh32 ? 32 : 0;
    const auto before = static_cast<std::uint32_t>(change.before >> shift);
    const auto after = static_cast<std::uint32_t>(change.after >> shift);
    if (before >= after || after >= kSmall || after - before >= kFastestCount) continue;
    const bool is_fast = after - before >= kLeastCount;
    if (is_fast || !may_hold_window(after)) keep_if_better(counters_, {*condition, after - before});
    // A pointer that has moved up may well come back.
    has_counter_ |= is_fast && condition->part != Condition::Part::kLow16;
  }
}

void ConditionChooser::put_in(protocol::ExactPoint& point) const {
  static_assert(sizeof point.conditions ==
                sizeof(Condition) * interpose::Breakpoint::kMaxConditions);

  point.has_counter = has_counter_;

  for (const auto best : {std::span<const Ranked>(recent_), std::span<const Ranked>(counters_)}) {
    for (const Ranked& ranked : best) {
      if (ranked.rank == 0) continue;
      point.conditions[point.condition_count++] =
          std::bit_cast<protocol::ExactPoint::Condition>(ranked.condition);
    }
  }
}

}  // namespace variants
